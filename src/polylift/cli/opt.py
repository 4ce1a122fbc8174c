"""`polylift opt`: run passes by name on MLIR text."""

from __future__ import annotations

import sys
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.build import write_output
from polylift.driver.options import UsageError
from polylift.driver.worker import device_compiler

HELP = """\
usage: polylift opt FILE.mlir [-p PASS,PASS{option=value}] [-o OUT]

Run passes on MLIR text, and print the result. The FILE '-' is standard input.

options:
  -p, --passes PIPELINE  the passes, in order; with none, the text is only checked and printed
  --list                 name every pass, with its options
  -o FILE                the output (default: standard output)
  --traceback            show Python's traceback with an error
"""


def main(arguments: list[str]) -> int:
    files, pipelines, output = [], [], "-"
    pending = iter(arguments)
    for argument in pending:
        flag, equals, given = argument.partition("=")
        if flag in ("-p", "--passes", "-o"):
            if (value := given if equals else next(pending, None)) is None:
                raise UsageError(f"{flag} needs a value")
            if flag == "-o":
                output = value
            elif value:
                pipelines.append(value)
        elif argument == "--list":
            return _list_passes()
        elif argument.startswith("-") and argument != "-":
            raise UsageError(f"unknown option '{argument}'")
        else:
            files.append(argument)
    if len(files) != 1:
        raise UsageError("give one MLIR file")
    with device_compiler() as compiler:
        name = "<stdin>" if files[0] == "-" else files[0]
        text = compiler.run_passes(_read(files[0]), ",".join(pipelines), name)
    write_output(output, text.encode(errors="surrogateescape"))
    return 0


def _read(path: str) -> str:
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise CompileError.at(None, f"{path}: {error.strerror}") from None
    return data.decode(errors="replace")


def _list_passes() -> int:
    with device_compiler() as compiler:
        rows = compiler.describe_passes()
    width = max(len(name) for name, _ in rows) + 2
    print("\n".join(f"{name:{width}}{summary}" for name, summary in rows))
    return 0

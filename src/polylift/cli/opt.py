"""`polylift opt`: run passes by name on MLIR text."""

from __future__ import annotations

import sys
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.fortran import passes as fortran_passes
from polylift.driver.options import Source, UsageError
from polylift.driver.outputs import write_output
from polylift.driver.spellings.tables import SUFFIXES
from polylift.driver.worker import device_compiler

HELP = """\
usage: polylift opt FILE.mlir [-p PASS,PASS{option=value}] [-o OUT]

Run passes on MLIR text, and print the result. The FILE '-' is standard input. The cuf-* passes
take flang's IR, or a Fortran source.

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
    write_output(output, _run(files[0], ",".join(pipelines)).encode(errors="surrogateescape"))
    return 0


def _run(path: str, pipeline: str) -> str:
    name, passes = "<stdin>" if path == "-" else path, pipeline.replace(",", " ").split()
    source = Source(path, SUFFIXES.get(Path(path).suffix, "mlir"))
    if source.is_fortran:
        return fortran_passes.run_on_source(source, passes)
    if source.language != "mlir":
        raise UsageError(f"opt reads MLIR, which 'polylift raise {path}' prints")
    if any(each.startswith(fortran_passes.PREFIX) for each in passes):
        return fortran_passes.run_on_text(_read(path), passes, name)
    with device_compiler() as compiler:
        return compiler.run_passes(_read(path), pipeline, name)


def _read(path: str) -> str:
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise CompileError.at(None, f"{path}: {error.strerror}") from None
    return data.decode(errors="replace")


def _list_passes() -> int:
    with device_compiler() as compiler:
        rows = compiler.describe_passes() + fortran_passes.describe_passes()
    width = max(len(name) for name, _ in rows) + 2
    print("\n".join(f"{name:{width}}{summary}" for name, summary in rows))
    return 0

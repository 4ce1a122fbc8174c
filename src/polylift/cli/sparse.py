"""`polylift sparse`: compile a sparse tensor expression, and run it on files."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polylift.diagnostics import CompileError, LaunchError
from polylift.driver.options import Settings, UsageError
from polylift.driver.outputs import write_output
from polylift.driver.spellings.tables import OUTPUT_SUFFIXES
from polylift.driver.spellings.targets import TargetFlags, check_output
from polylift.sparsifier.expression import Assignment
from polylift.sparsifier.format_names import parse_format
from polylift.sparsifier.parsing import parse

if TYPE_CHECKING:
    from polylift.sparse import Kernel

HELP = """\
usage: polylift sparse EXPRESSION [-f NAME=FORMAT]... [-i NAME=FILE]... [-o OUT] [options]

Compile a tensor expression. With inputs, run it; with none, print its loops.

  polylift sparse 'y(i) = A(i,j) * x(j)' -f A=csr -i A=matrix.mtx -i x=x.npy -o y.npy

options:
  -f, --format NAME=FORMAT
                         dense, csr, csc, coo, dcsr, dcsc, csf, 'bsr(R,C)', or levels such as
                         dense,compressed or dense:1,compressed:0. The default is dense, but a
                         sparse file's tensor is csr if it is a matrix, and csf if not
  -i, --input NAME=FILE  a .mtx, .mtx.gz, .tns, .tns.gz, .npy or .npz file; a number for a scalar
  -o, --output FILE      the result, in any of those kinds (default: text on standard output), or
                         the code, for .mlir, .ll, .s, .ptx, .cubin, .hsaco and .spv
  --emit=mlir|llvm|asm|ptx|cubin|hsaco|spirv
                         write the code, and do not run it
  --target=cpu|sm_NN|gfxNNN|spirv64
                         where the kernel runs (default: cpu)
  --gpu-triple=T, --gpu-chip=C, --gpu-features=F
                         the long form, such as nvptx64-nvidia-cuda, sm_80 and +ptx80
  -v, --remarks          say what the compiler did, to standard error
  --traceback            show Python's traceback with an error
"""

_SHORT = {"-f": "--format", "-i": "--input", "-o": "--output"}
_TARGET_FLAGS = ("--target", "--gpu-triple", "--gpu-chip", "--gpu-features")


@dataclass
class _Request:
    expression: str = ""
    formats: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    output: str = "-"
    emit: str = ""
    remarks: bool = False
    settings: Settings = field(default_factory=Settings)


def main(arguments: list[str]) -> int:
    request = _parse_arguments(arguments)
    assignment = parse(request.expression)
    _check_names(request, assignment)
    try:
        _carry_out(request, assignment)
    except (LaunchError, MemoryError) as error:
        raise CompileError.at(None, str(error) or "there is not enough memory") from error
    return 0


def _parse_arguments(arguments: list[str]) -> _Request:
    request = _Request()
    texts: list[str] = []
    target = TargetFlags(request.settings)
    handlers = {flag: target.handlers()[flag] for flag in _TARGET_FLAGS} | {
        "--format": lambda value: _assign(request.formats, "-f", "FORMAT", value),
        "--input": lambda value: _assign(request.inputs, "-i", "FILE", value),
        "--output": lambda value: setattr(request, "output", value),
        "--emit": lambda value: setattr(request, "emit", value),
    }
    pending = iter(arguments)
    for argument in pending:
        flag, equals, given = argument.partition("=")
        if argument[:2] in _SHORT:
            flag, equals, given = argument[:2], argument[2:], argument[2:].removeprefix("=")
        if handler := handlers.get(_SHORT.get(flag, flag)):
            if not (value := given if equals else next(pending, "")):
                raise UsageError(f"{flag} needs a value")
            handler(value)
        elif argument in ("-v", "--remarks"):
            request.remarks = True
        elif argument == "--":
            texts += pending
        elif argument.startswith("-"):
            raise UsageError(f"unknown option '{argument}'")
        else:
            texts.append(argument)
    if len(texts) != 1:
        raise UsageError("give one expression, in quotes, such as 'y(i) = A(i,j) * x(j)'")
    request.expression = texts[0]
    if request.emit not in ("", *OUTPUT_SUFFIXES.values()):
        raise UsageError(f"--emit takes one of {', '.join(OUTPUT_SUFFIXES.values())}")
    request.emit = request.emit or OUTPUT_SUFFIXES.get(Path(request.output).suffix, "")
    if not (request.emit or request.inputs) and request.output == "-":
        request.emit = "mlir"
    target.finish(request.emit)
    check_output(request.settings, request.emit)
    return request


def _assign(table: dict[str, str], flag: str, what: str, text: str) -> None:
    name, _, value = text.partition("=")
    if not (name := name.strip()) or not value:
        raise UsageError(f"{flag} takes NAME={what}, not '{text}'")
    if table.setdefault(name, value) != value:
        raise UsageError(f"{flag} is given twice for '{name}'")


def _check_names(request: _Request, assignment: Assignment) -> None:
    result = assignment.result
    tensors = {result.tensor: result} | assignment.operands
    needed = tensors if assignment.accumulates else assignment.operands
    for flag, given, known in ("-f", request.formats, tensors), ("-i", request.inputs, needed):
        if unknown := [name for name in given if name not in known]:
            raise UsageError(f"{flag} names '{unknown[0]}', which is not one of {', '.join(known)}")
    for name, format in request.formats.items():
        parse_format(format, len(tensors[name].indices))
    if not request.emit and (missing := [name for name in needed if name not in request.inputs]):
        raise UsageError(f"'{missing[0]}' has no input; give it with -i {missing[0]}=FILE")
    for name, text in request.inputs.items():
        if tensors[name].indices and _number(text) is not None:
            raise UsageError(f"{tensors[name]} needs a file, not the number {text}")


def _number(text: str) -> complex | None:
    for kind in (int, float, complex):
        with suppress(ValueError):
            return kind(text)
    return None


def _carry_out(request: _Request, assignment: Assignment) -> None:
    import numpy as np

    from polylift.sparse import Tensor, _files

    result = assignment.result
    kind = ".mtx" if len(result.indices) <= 2 else ".tns"
    if not request.emit and request.output != "-":
        try:
            _files.check_order(_files.kind_of(request.output), len(result.indices))
        except CompileError as error:
            raise UsageError(str(error).removeprefix("polylift: error: ")) from None
    numbers = {name: _number(text) for name, text in request.inputs.items()}
    paths = {name: request.inputs[name] for name, number in numbers.items() if number is None}
    values: dict[str, Any] = numbers | _files.load_operands(assignment, paths)
    formats = {
        name: "csr" if value.ndim == 2 else "csf"
        for name, value in values.items()
        if isinstance(value, Tensor) and name != result.tensor
    }
    kernel = _compile(request, formats | request.formats)
    if request.emit:
        code = kernel.emit(request.emit)
        write_output(request.output, code.encode() if isinstance(code, str) else code)
    else:
        operands = {name: values[name] for name in assignment.operands}
        if assignment.accumulates:
            start = values[result.tensor]
            dtype = np.result_type(*(getattr(value, "dtype", value) for value in values.values()))
            operands["out"] = np.array(
                start.to_dense() if isinstance(start, Tensor) else start, dtype
            )
        found = kernel(**operands)
        if request.output != "-":
            _files.save(request.output, found)
        elif result.indices:
            write_output("-", _files.encoded(found, kind))
        else:
            print(np.asarray(found).item())
    for remark in kernel.remarks if request.remarks else ():
        print(f"remark: {remark.message} [{remark.id}]", file=sys.stderr)


def _compile(request: _Request, formats: dict[str, str]) -> Kernel:
    from polylift import sparse

    target, features = request.settings.target, request.settings.gpu_features
    return sparse.compile(request.expression, formats=formats, target=target, gpu_features=features)

"""The passes on flang's IR, by name, for `polylift opt`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.options import Settings, Source, UsageError
from polylift.driver.toolchain import Toolchain, scratch_folder
from polylift.frontend.fortran import allocation, fir, flang, halves, loops, names, procedures
from polylift.frontend.fortran.fir import Op

PREFIX = "cuf-"


def _bufferise(module: Op) -> None:
    """Optimise array expressions, and give their temporaries memory on the heap."""
    loops.outline_loops(module)  # that needs the variables' declarations as flang made them
    module.regions = _through_fir_opt(fir.to_text(module), *halves.DEVICE_PASSES).regions


def _stack_arrays(module: Op) -> None:
    """Move the temporaries of host code to the stack, as -fstack-arrays does."""
    moved = _through_fir_opt(fir.to_text(module), "--stack-arrays").body.ops
    pairs = zip(module.body.ops, moved, strict=True)
    module.body.ops = [old if names.is_device_code(old) else new for old, new in pairs]


PASSES: dict[str, Callable[[Op], object]] = {
    "cuf-duplicate": procedures.duplicate,
    "cuf-outline-loops": loops.outline_loops,
    "cuf-bufferise": _bufferise,
    "cuf-stack-arrays": _stack_arrays,
    "cuf-device-allocation": allocation.allocate_on_heap,
    "cuf-outline": procedures.outline,
}


def describe_passes() -> list[tuple[str, str]]:
    return [(name, (run.__doc__ or "").partition("\n")[0]) for name, run in PASSES.items()]


def run_on_text(text: str, pipeline: list[str], name: str) -> str:
    """The text is FIR or HLFIR, in any syntax. The result is in the generic one."""
    _check(pipeline)
    return _run(_through_fir_opt(text, name=name), pipeline)


def run_on_source(source: Source, pipeline: list[str]) -> str:
    from polylift.driver.fortran.unit import FortranUnit

    _check(pipeline)
    if not Path(source.path).is_file():
        raise CompileError.at(None, f"{source.path}: no such file")
    with FortranUnit(Toolchain.find(), Settings(cuda_fortran=True), source).compilation() as work:
        return _run(work.read(), pipeline)


def _check(pipeline: list[str]) -> None:
    if unknown := [name for name in pipeline if name not in PASSES]:
        raise UsageError(f"'{unknown[0]}' cannot run on Fortran; choose from {', '.join(PASSES)}")


def _run(module: Op, pipeline: list[str]) -> str:
    for name in pipeline:
        PASSES[name](module)
    return fir.to_text(module, locations=False)


def _through_fir_opt(text: str, *passes: str, name: str = "<text>") -> Op:
    with scratch_folder() as scratch:
        (scratch / "input").write_bytes(os.fsencode(text))
        command = [str(flang.find_flang().fir_opt), *passes, *flang.GENERIC_SYNTAX, "input"]
        outcome = flang.run_in(scratch, command)
    if not outcome.succeeded:
        messages = flang.read_messages(outcome.messages, lambda p: name if p == "input" else p)
        raise CompileError("".join(map(str, messages)).rstrip() or outcome.messages[:2000])
    return fir.parse(os.fsdecode(outcome.output))

"""Every pass by name, and pipelines as text: `simplify,choose-strategy{strategy=simd}`."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.cpu import abi
from polylift.diagnostics import CompileError
from polylift.driver import choices, gpu_pipeline, pipeline
from polylift.driver.device_job import DeviceJob
from polylift.driver.mlir_input import lowering_passes
from polylift.driver.nests.as_pass import Polyhedral
from polylift.driver.options import UsageError
from polylift.driver.raising.passes import DropRemarks, NameKernels, RaiseToAffine, Upstream
from polylift.driver.sparse.tensor_input import SPARSIFIED, Sparsify, first_tensor_op
from polylift.driver.spirv_pipeline import cuda_passes, gpu_passes
from polylift.driver.tuning import Choice
from polylift.gpu.divergent_barriers import MarkDivergentBarriers
from polylift.gpu.lockstep import CheckLockstep
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.host_ops import LAUNCH_SIZES
from polylift.ir.parsing import parse
from polylift.ir.structure import body, functions, walk
from polylift.ir.text import to_text
from polylift.polyhedral.parallel import MarkParallel
from polylift.transforms.lower_launches import LowerLaunches
from polylift.transforms.lower_opencl import LowerOpenCL

_STEP = re.compile(r"\s*([\w-]+)\s*(?:\{([^{}]*)\})?\s*(?:,|$)")
_READERS: dict[type, Callable[[str], object]] = {
    bool: {"true": True, "false": False}.__getitem__,
    int: int,
    str: str,
}
_LOWERED_BY = {"affine": "lower-affine", "memref": "lower-memref"}
_LOWERED_BY |= dict.fromkeys(("math", "gpu"), "lower-upstream")
_ON_RAISED = (MarkParallel(), Polyhedral(), Upstream(), NameKernels(), DropRemarks())
_NEED_GRID = ("raise-to-affine", "choose-strategy", "pass-thread-context", "make-variants")
_TAKE_ADDRESS_SPACES: tuple[str, ...] = (
    "simplify",
    "raise-loops",
    "promote-arrays",
    "mark-constants",
)
_TAKE_ADDRESS_SPACES += ("set-choices", "coarsen-threads", "coarsen-blocks")
_CHOICES = {"strategy": ("auto", "simd", "scalar", "fibers")}


def standard_passes(strategy: str = "auto", from_mlir: bool = False) -> list[ModulePass]:
    first = [Sparsify(), *lowering_passes()] if from_mlir else []
    first += pipeline.checking_passes() if strategy == "checked" else []
    return [*first, *pipeline.raising_passes(), *pipeline.cpu_passes(strategy)]


def pipeline_text(strategy: str, from_mlir: bool) -> str:
    return format_pipeline(standard_passes(strategy, from_mlir))


def gpu_pipeline_text(job: DeviceJob) -> str:
    last = cuda_passes() if job.target == "spirv64" else []
    first = choices.leading_passes(job.tuning.fixed, job.target)
    return format_pipeline([*first, *gpu_pipeline.gpu_passes(job), *last])


def choices_text(choice: Choice, target: str) -> str:
    return "".join(f"{format_pipeline([each])}," for each in choices.leading_passes(choice, target))


def registry() -> dict[str, type[ModulePass]]:
    raising = (*_ON_RAISED, RaiseToAffine(), LowerOpenCL())
    passes = (
        *raising,
        *standard_passes(from_mlir=True),
        *gpu_passes(),
        MarkDivergentBarriers(),
        CheckLockstep(),
        LowerLaunches(),
        *pipeline.checking_passes(),
    )
    chosen = (choices.SetChoices(), *choices.gpu_passes())
    return {each.name: type(each) for each in (*passes, *cuda_passes(), *chosen)}


def _options(kind: Any) -> dict[str, Any]:
    """Each option's name as it is typed, with its default."""
    return {field.name.replace("_", "-"): field.default for field in dataclasses.fields(kind)}


def _spell(name: str, options: dict[str, Any]) -> str:
    shown = " ".join(f"{key}={str(value).lower()}" for key, value in options.items())
    return f"{name}{{{shown}}}" if shown else name


def format_pipeline(passes: Sequence[ModulePass]) -> str:
    def spell(each: ModulePass) -> str:
        defaults = _options(each)
        values = {key: getattr(each, key.replace("-", "_")) for key in defaults}
        return _spell(each.name, {k: value for k, value in values.items() if value != defaults[k]})

    return ",".join(map(spell, passes))


def describe_passes() -> list[tuple[str, str]]:
    """Each pass with its options' defaults, and the first sentence of what it says of itself."""
    rows = []
    for name, kind in registry().items():
        own = kind.__doc__ or ""
        text = (inspect.getmodule(kind).__doc__ if own.startswith(kind.__name__) else own) or ""
        rows.append((_spell(name, _options(kind)), " ".join(text.split("\n\n")[0].split())))
    return rows


def parse_pipeline(text: str) -> list[ModulePass]:
    known, passes, position = registry(), [], 0
    while text[position:].strip():
        if not (step := _STEP.match(text, position)):
            raise UsageError(f"cannot read the pipeline at '{text[position:]}'")
        if step[1] not in known:
            raise UsageError(f"unknown pass '{step[1]}'; choose from {', '.join(known)}")
        passes.append(_configured(known[step[1]], (step[2] or "").replace(",", " ").split()))
        position = step.end()
    return passes


def _configured(kind: type[ModulePass], settings: Sequence[str]) -> ModulePass:
    defaults, chosen = _options(kind), {}
    for setting in settings:
        key, _, word = setting.partition("=")
        if key not in defaults:
            known = ", ".join(defaults) or "none"
            raise UsageError(f"{kind.name} has no option '{key}'; it has {known}")
        try:
            value = _READERS[type(defaults[key])](word.strip('"') or "true")
        except (KeyError, ValueError):
            value = None
        if value is None or value not in _CHOICES.get(key, (value,)):
            wanted = "|".join(_CHOICES.get(key, (type(defaults[key]).__name__,)))
            raise UsageError(f"{kind.name}: '{key}' takes {wanted}, not '{word}'")
        chosen[key.replace("-", "_")] = value
    return kind(**chosen)


def _check_ready(module: Operation, name: str) -> None:
    """Refuses IR that an earlier pass should have changed."""

    def refuse(op: Operation, what: str, advice: str) -> CompileError:
        return CompileError.at(at.location_of(op), f"{name} cannot take {what}", advice)

    if name == Sparsify.name:
        return
    if found := first_tensor_op(module):
        raise refuse(found, "tensors or complex numbers", f"run {Sparsify.name} first")
    if name in (LowerOpenCL.name, *(each.name for each in gpu_passes())):
        return
    for op in walk(module) if name not in _TAKE_ADDRESS_SPACES else ():
        if any(ty.space_of(t) for t in (*op.operand_types, *op.result_types)):
            raise refuse(op, "named address spaces", f"run {LowerOpenCL.name} first")
    order = [each.name for each in lowering_passes()]
    earlier = order[: order.index(name)] if name in order else order
    for op in walk(module) if all(name != each.name for each in _ON_RAISED) else ():
        if (needed := _LOWERED_BY.get(op.name.partition(".")[0])) in earlier:
            raise refuse(op, op.name, f"run {needed} first")
    variants = {at.get_text(function, abi.VARIANT_OF) for function in functions(module)}
    for kernel in symbols.kernels(module):
        wrapped = any(type(op) is ops.GpuWrapper for op in walk(kernel))
        if name == "wrap-grid" and wrapped:
            raise refuse(kernel, "a kernel that has its grid already", "run unwrap-grid first")
        if name in _NEED_GRID and not wrapped:
            raise refuse(kernel, "a kernel without its grid", "run wrap-grid first")
        grid = [op for op in walk(kernel) if type(op) is scf.ParallelOp]
        if name == RaiseToAffine.name and [len(body(op).args) for op in grid] != [3, 3]:
            raise refuse(kernel, "this form of the grid", "run unwrap-grid and wrap-grid first")
        per_thread = any(type(op) in (ops.LaunchValue, ops.Barrier) for op in walk(kernel))
        raised = LAUNCH_SIZES in kernel.attributes and (wrapped or not per_thread)
        if name == Upstream.name and not raised and SPARSIFIED not in module.attributes:
            advice = "run wrap-grid and raise-to-affine first"
            raise refuse(kernel, "a kernel that is not raised", advice)
        if name == "make-entries" and symbols.name_of(kernel) not in variants:
            raise refuse(kernel, "a kernel without versions", "run make-variants first")


def run_on_text(text: str, pipeline_text: str, name: str = "<text>") -> str:
    """The MLIR text after the passes."""
    passes, module = parse_pipeline(pipeline_text), parse(text, name)
    for each in passes:
        _check_ready(module, each.name)
        if isinstance(each, Upstream | NameKernels | DropRemarks):
            each.apply(Context(), module)  # the verifier does not know upstream's ops
        else:
            pipeline.run_passes(module, [each], frozenset())
    return to_text(module)

"""The IR's types for the opaque types that clang gives images, samplers, events and pipes."""

from __future__ import annotations

from xdsl.ir import Attribute

from polylift.diagnostics import CompileError
from polylift.frontend import llvm_syntax as ll
from polylift.ir import spaces
from polylift.ir import types as ty

_PLAIN = {
    "spirv.Sampler": spaces.SamplerType,
    "spirv.Event": spaces.EventType,
    "spirv.ReserveId": spaces.ReserveIdType,
}
_DIMENSIONS = {0: "image1d", 1: "image2d", 2: "image3d", 5: "image1d_buffer"}


def missing_feature(kind: ll.Type) -> str:
    """What the type is part of, if no target has that."""
    if kind.kind != "opaque" or kind.name in (*_PLAIN, "spirv.Pipe"):
        return ""
    if kind.name == "spirv.Image":
        return "a multi-sample image" if kind.settings[3] else ""
    return "device-side enqueue" if kind.name in ("spirv.Queue", "spirv.DeviceEvent") else kind.name


def opaque_type(kind: ll.Type) -> Attribute:
    if feature := missing_feature(kind):
        raise CompileError.at(None, f"{feature} is not supported")
    if kind.name in _PLAIN:
        return ty.named(_PLAIN[kind.name])
    access = spaces.ACCESSES[kind.settings[-1]]
    if kind.name == "spirv.Pipe":
        return ty.named(spaces.PipeType, access)
    dimension, depth, arrayed = kind.settings[:3]
    shape = _DIMENSIONS[dimension] + "_array" * arrayed + "_depth" * depth
    return ty.named(spaces.ImageType, shape, access)

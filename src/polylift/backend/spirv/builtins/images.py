"""Images and samplers."""

from __future__ import annotations

from polylift.backend.spirv import nodes
from polylift.backend.spirv.builtins.calls import Call, Table
from polylift.backend.spirv.nodes import F32, I32, InexpressibleError, Node, Operand, Type, word
from polylift.backend.spirv.types import SAMPLER

TABLE = Table()
_LEVEL_OF_DETAIL, _ZERO_EXTEND = 0x2, 0x2000
_LINEAR = 0x20
# Each query, and OpenCL's value for SPIR-V's zero.
_FORMATS = {"order": ("ImageQueryOrder", 0x10B0), "data_type": ("ImageQueryFormat", 0x10D0)}


@TABLE.named("__translate_sampler_initializer")
def _sampler(call: Call) -> Node:
    bits = call.arguments[0].number
    if bits is None:
        raise InexpressibleError("a sampler whose value is not a constant")
    fields = bits >> 1 & 7, bits & 1, int(bool(bits & _LINEAR))
    return nodes.declared("ConstantSampler", SAMPLER, fields, ("LiteralSampler",))


def _access(call: Call, op: str, unsigned: bool, *operands: Node) -> Node:
    """Before version 1.4 nothing says that a texel is unsigned, and drivers take it as signed."""
    flags, level = _ZERO_EXTEND * unsigned, []
    if op == "ImageSampleExplicitLod":
        flags, level = flags | _LEVEL_OF_DETAIL, [nodes.constant(F32, 0)]
    rest: list[Operand] = [flags, *level] if flags else []
    if op == "ImageWrite":
        made = call.code.do(op, *operands, *rest)
    elif level and call.result.lanes == 1:
        # Sampling gives four lanes, even of a depth image.
        texel = call.code.let(op, nodes.vector(call.result, 4), *operands, *rest)
        return call.code.scalars(texel)[0]
    else:
        made = call.code.let(op, call.result, *operands, *rest)
    return made.needing("1.4") if unsigned else made


@TABLE.named("read_image(f|h|i|ui)")
def _read(call: Call, kind: str) -> Node:
    image, *rest = call.arguments
    is_sampled = rest[0].type is SAMPLER
    if len(rest) != 1 + is_sampled:
        raise InexpressibleError("an image with mipmaps or samples")
    if is_sampled:
        t = nodes.other_type("TypeSampledImage", (image.type,))
        image = call.code.let("SampledImage", t, image, rest[0])
    op = "ImageSampleExplicitLod" if is_sampled else "ImageRead"
    return _access(call, op, kind == "ui", image, rest[-1])


@TABLE.named("write_image(f|h|i|ui)")
def _write(call: Call, kind: str) -> None:
    if len(call.arguments) != 3:
        raise InexpressibleError("an image with mipmaps")
    _access(call, "ImageWrite", kind == "ui", *call.arguments)


def _sizes(call: Call, element: Type) -> list[Node]:
    shape = call.parameters[0].element
    t = nodes.vector(element, int(shape[len("ocl_image")]) + ("array" in shape))
    if "buffer" in shape:
        return [call.code.let("ImageQuerySize", t, call.arguments[0])]
    return call.code.scalars(call.code.let("ImageQuerySizeLod", t, call.arguments[0], word(0)))


@TABLE.named("get_image_(width|height|depth|array_size)")
def _size(call: Call, kind: str) -> Node:
    return _sizes(call, call.result)[{"width": 0, "height": 1, "depth": 2, "array_size": -1}[kind]]


@TABLE.named("get_image_dim")
def _dimensions(call: Call) -> Node:
    return call.code.vector([*_sizes(call, I32), word(0)][: call.result.lanes])


@TABLE.named("get_image_channel_(order|data_type)")
def _format(call: Call, kind: str) -> Node:
    op, first = _FORMATS[kind]
    return call.code.binary("IAdd", call.code.let(op, I32, call.arguments[0]), first)

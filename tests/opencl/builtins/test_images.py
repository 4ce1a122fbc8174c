"""Images and samplers, against the specification's formulas written in NumPy."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from expressions import unvectorised
from three_ways import Program

import polylift
from polylift import Image, Sampler

# Each type's axes, how many of them are filtered, and the lanes of its coordinates.
KINDS = {
    "image1d": (1, 1, ""),
    "image1d_array": (2, 1, "2"),
    "image2d": (2, 2, "2"),
    "image2d_array": (3, 2, "4"),
    "image3d": (3, 3, "4"),
}
SWIZZLES = {"": "x", "2": "xy", "4": "xyzw"}
SIZE = (8, 4, 3)
COUNT = 256

SAMPLING = "".join(
    f"""
    kernel void {kind}(read_only {kind}_t image, sampler_t s,
                       global float4 *at, global float4 *out) {{
        size_t i = get_global_id(0);
        out[i] = read_imagef(image, s, at[i].{SWIZZLES[lanes]});
    }}"""
    for kind, (_, _, lanes) in KINDS.items()
)
FORMATS = """
    #define KERNELS(T, suffix) \\
        kernel void read_##T(read_only image2d_t image, global T##4 *out) { \\
            const sampler_t bordered = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST; \\
            int2 at = (int2)(get_global_id(0), get_global_id(1)); \\
            out[at.y * get_global_size(0) + at.x] = read_image##suffix(image, bordered, at - 1); \\
        } \\
        kernel void write_##T(write_only image2d_t image, global T##4 *in) { \\
            int2 at = (int2)(get_global_id(0), get_global_id(1)); \\
            write_image##suffix(image, at, in[at.y * get_global_size(0) + at.x]); \\
        }
    KERNELS(float, f) KERNELS(int, i) KERNELS(uint, ui)
"""


def sampled(pixels, dimensions, sampler, at):
    """`pixels` is indexed by x first. Beyond a clamped image, all four components are zero."""
    taps = []
    for axis, size in enumerate(pixels.shape[:-1]):
        s, mode = at[:, axis].astype(float), sampler.addressing
        if axis >= dimensions:
            taps.append([(np.clip(np.rint(s), 0, size - 1), 1)])
            continue
        s = s % 1 if mode == "REPEAT" else 1 - abs(s % 2 - 1) if mode == "MIRRORED_REPEAT" else s
        u = s * size if sampler.normalized else s
        pair = [(np.floor(u), 1)]
        if sampler.filter == "LINEAR":
            low, share = np.divmod(u - 0.5, 1)
            pair = [(low, 1 - share), (low + 1, share)]
        if mode == "REPEAT":
            pair = [(i % size, weight) for i, weight in pair]
        if mode == "CLAMP":
            pair = [(i, weight * (i >= 0) * (i < size)) for i, weight in pair]
        taps.append([(np.clip(i, 0, size - 1), weight) for i, weight in pair])
    total = 0
    for corner in itertools.product(*taps):
        weight = np.prod([np.broadcast_to(weight, len(at)) for _, weight in corner], axis=0)
        total = total + weight[:, None] * pixels[tuple(i.astype(int) for i, _ in corner)]
    return total


def samplers():
    for mode in ("NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"):
        for normalized, filtering in itertools.product((False, True), ("NEAREST", "LINEAR")):
            if normalized or not mode.endswith("REPEAT"):
                yield Sampler(normalized, mode, filtering)


def test_each_sampler_on_each_type_of_image(way):
    # Scalar code compiles much sooner, and the tests below read and filter in vectors.
    program = Program(SAMPLING, ["-cl-std=CL3.0", *unvectorised(way)])
    rng = np.random.default_rng(0)
    faults = []
    for kind, (axes, dimensions, _) in KINDS.items():
        if way != "cpu" and kind in ("image1d", "image2d"):
            continue  # the driver takes long over each kernel, and the arrays' cover these
        pixels = rng.uniform(-1, 1, (*SIZE[:axes][::-1], 4)).astype(np.float32)
        by_x = pixels.transpose(*reversed(range(axes)), axes)
        for sampler in samplers():
            # Sixteenths are exact in every step, and land on the edges and centres of pixels.
            reach = (5, 12) if sampler.addressing == "NONE" else (-36, 52)
            at = rng.integers(*reach, (COUNT, 4)) / 16
            if not sampler.normalized:
                at[:, :3] *= SIZE
            at[:, dimensions:] = rng.integers(-4, 20, (COUNT, 4 - dimensions)) / 4
            arguments = [Image(pixels, "RGBA"), sampler, at.astype(np.float32)]
            found = program.run(
                way, kind, COUNT // 32, 32, [*arguments, np.zeros((COUNT, 4), "f4")]
            )
            if not np.allclose(found[3], sampled(by_x, dimensions, sampler, at), 0, 1e-6):
                faults.append(f"{kind} {sampler}")
    assert not faults, "\n".join(faults)


# The components that each channel holds, in the order of memory.
ORDERS = {
    **{name: list(name) for name in ("R", "A", "RG", "RA", "RGBA", "BGRA", "ARGB", "ABGR")},
    "INTENSITY": ["RGBA"],
    "LUMINANCE": ["RGB"],
}
TYPES = {
    **{f"{sign}NORM_INT{8 * n}": f"{code}{n}" for sign, code in ("Uu", "Si") for n in (1, 2)},
    **{f"SIGNED_INT{8 * n}": f"i{n}" for n in (1, 2, 4)},
    **{f"UNSIGNED_INT{8 * n}": f"u{n}" for n in (1, 2, 4)},
    "HALF_FLOAT": "f2",
    "FLOAT": "f4",
}
WIDTH, HEIGHT = 7, 5


def colors_to_write(kind, rng):
    if kind == "float":
        edges = [0, 1, -1, 2, -2, 0.25, 1e-7, 65519, 1e9, -1e9]
        rest = rng.uniform(-1.2, 1.2, WIDTH * HEIGHT * 4)
    else:
        edges = [0, 127, 128, 255, 256, 32768, 65536, 2**31 - 1, -1, -129, -32769, -(2**31)]
        rest = rng.integers(-300, 300, WIDTH * HEIGHT * 4)
    rest[: 4 * len(edges)] = np.repeat(edges, 4)
    return rest.reshape(HEIGHT, WIDTH, 4).astype(kind + "32")


def round_trip(program, way, kind, image, colors):
    """What a write leaves in the image, and what reads of that give, with a border around it."""
    stored, _ = program.run(way, f"write_{kind}", (1, HEIGHT), (WIDTH, 1), [image, colors])
    image = Image(stored, image.channel_order, image.channel_type)
    out = np.zeros((HEIGHT + 2, WIDTH + 2, 4), colors.dtype)
    return stored, program.run(way, f"read_{kind}", (1, HEIGHT + 2), (WIDTH + 2, 1), [image, out])[
        1
    ]


def test_each_channel_order_and_type(way):
    program, rng = Program(FORMATS), np.random.default_rng(1)
    faults = []
    for (order, channels), (name, dtype) in itertools.product(ORDERS.items(), TYPES.items()):
        dtype = np.dtype(dtype)
        if way != "cpu" and order not in ("R", "RG", "RGBA", "BGRA" * (dtype.itemsize == 1)):
            continue
        kind = {"S": "int", "U": "uint"}[name[0]] if "SIGNED" in name else "float"
        colors = colors_to_write(kind, rng)
        given = colors[..., ["RGBA".index(channel[0]) for channel in channels]]
        if dtype.kind == "f":
            wanted = values = given.astype(dtype)
        else:
            info, unit = np.iinfo(dtype), np.iinfo(dtype).max if "NORM" in name else 1
            scaled = np.rint(given * np.float32(unit)) if "NORM" in name else given.astype(int)
            wanted = np.clip(scaled, info.min, info.max)
            values = np.maximum(wanted / unit, -1) if "NORM" in name else wanted
        seen = np.zeros((HEIGHT + 2, WIDTH + 2, 4))
        seen[..., 3] = not any("A" in channel for channel in channels)
        for i, channel in enumerate(channels):
            seen[1:-1, 1:-1, ["RGBA".index(letter) for letter in channel]] = values[..., i, None]
        image = Image(np.zeros(given.shape, dtype), order, name)
        stored, out = round_trip(program, way, kind, image, colors)
        if way != "cpu" and "A" not in order:
            out, seen = out[..., :3], seen[..., :3]  # PoCL's missing alpha is not always 1
        if not np.array_equal(stored, wanted):
            faults.append(f"writing {order} {name}")
        elif not np.allclose(out, seen, 2e-7 * ("NORM" in name), 0):
            faults.append(f"reading {order} {name}")
    assert not faults, "\n".join(faults)
    if way == "cpu":
        check_packed_types(program, colors_to_write("float", rng))


def check_packed_types(program, colors):
    for name, dtype, bits in [
        ("UNORM_SHORT_565", "u2", (5, 6, 5)),
        ("UNORM_SHORT_555", "u2", (5, 5, 5)),
        ("UNORM_INT_101010", "u4", (10, 10, 10)),
    ]:
        units = 2 ** np.array(bits) - 1
        levels = np.rint(np.clip(colors[..., :3], 0, 1) * units).astype(int)
        image = Image(np.zeros((HEIGHT, WIDTH), dtype), "RGB", name)
        stored, out = round_trip(program, "cpu", "float", image, colors)
        np.testing.assert_array_equal(stored, levels @ [2 ** sum(bits[1:]), 2 ** bits[2], 1])
        np.testing.assert_allclose(out[1:-1, 1:-1, :3], levels / units, 2e-7)
        assert (out[..., 3] == 1).all()


def test_queries_and_access_without_a_sampler(way):
    code = """
        kernel void k(read_only image3d_t volume, write_only image3d_t mirror,
                      read_write image2d_array_t layers, read_write image1d_buffer_t line,
                      write_only image1d_array_t rows, global int *facts) {
            int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
            int4 last = get_image_dim(volume) - (int4)(1, 1, 1, 0);
            write_imageui(mirror, last - at, read_imageui(volume, at));
            write_imagei(layers, at, -read_imagei(layers, at));
            if (at.z == 0) write_imagef(rows, at.xy, (float4)(at.x + 10 * at.y));
            if (at.y + at.z == 0) write_imagef(line, at.x, 2 * read_imagef(line, at.x));
            if (any(at != 0)) return;
            vstore8((int8)(get_image_width(line), get_image_height(mirror), get_image_depth(volume),
                           get_image_dim(layers), get_image_array_size(layers),
                           get_image_array_size(rows), get_image_width(rows)), 0, facts);
            facts[8] = get_image_channel_order(volume) == CLK_RG;
            facts[9] = get_image_channel_data_type(layers) == CLK_SIGNED_INT16;
        }"""
    volume = np.arange(3 * 4 * 8 * 2, dtype=np.uint8).reshape(3, 4, 8, 2)
    layers, line = volume[..., 0].astype(np.int16) - 50, np.arange(8, dtype=np.float32)
    arrays = (volume, np.zeros_like(volume), layers, line, np.zeros((4, 8), np.float32))
    expected = [volume, volume[::-1, ::-1, ::-1], -layers, 2 * line]
    expected += [line + 10 * np.arange(4)[:, None], [8, 4, 3, 8, 4, 3, 4, 8, 1, 1]]
    arguments = [*map(Image, arrays), np.zeros(10, np.int32)]
    program = Program(code, ["-cl-std=CL3.0", *unvectorised(way)], [way])
    program.check("k", (1, 2, 3), (8, 2, 1), arguments, dict(enumerate(expected)))


@pytest.fixture(scope="module")
def cpu_only():
    code = """
        constant sampler_t smooth = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE;
        kernel void shift(read_only image2d_t from, write_only image2d_t to, float by) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            float2 source = convert_float2(at) + (float2)(by, 0.5f);
            write_imageh(to, at, read_imageh(from, smooth, source));
        }
        kernel void deepen(read_write image2d_depth_t image) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(image, at, read_imagef(image, at) + 1);
            barrier(CLK_IMAGE_MEM_FENCE);
            float opposite = read_imagef(image, get_image_dim(image) - 1 - at);
            barrier(CLK_IMAGE_MEM_FENCE);
            write_imagef(image, at, opposite);
        }"""
    return polylift.compile(code=code, language="opencl")


def test_halves_depths_and_wild_coordinates(cpu_only):
    """Nothing outside an image is touched, wherever its array starts."""
    source = np.array([[0, 2, 6], [8, 16, 32]], np.float16)
    for by, expected in [
        (1.0, [[1, 4, 6], [12, 24, 32]]),
        (np.inf, [[6] * 3, [32] * 3]),
        (-1e30, [[0] * 3, [8] * 3]),
    ]:
        room = np.full(9, -1, np.float16)
        target = Image(room[1:7].reshape(2, 3))
        cpu_only["shift"]((1, 1), (8, 4), (Image(source), target, by))
        assert room.tolist() == [-1, *np.ravel(expected), -1, -1]
    depths = np.arange(6, dtype=np.float32).reshape(2, 3)
    cpu_only["deepen"]((1, 1), (3, 2), (Image(depths, "depth"),))
    assert depths.ravel().tolist() == [6, 5, 4, 3, 2, 1]


def test_an_image_must_suit_its_parameter(cpu_only):
    plane, fixed = np.zeros((2, 3), np.float32), np.zeros((2, 3), np.float32)
    fixed.flags.writeable = False
    for to, message in [
        (Image(np.zeros((2, 3, 5), np.float32)), "'to'.*expected an image2d_t.*5 x 3 x 2"),
        (Image(fixed), "'to'.*read-only"),
        (plane, "'to'.*polylift.Image"),
    ]:
        with pytest.raises(polylift.LaunchError, match=message):
            cpu_only["shift"]((1, 1), (3, 2), (Image(fixed), to, 0.5))


def test_an_image_takes_its_format_from_its_array():
    for shape, dtype, order, expected in [
        ((6,), "f4", None, "<Image 6, R, FLOAT>"),
        ((6, 4), "u1", None, "<Image 4 x 6, R, UNSIGNED_INT8>"),
        ((6, 4), "f2", "rgba", "<Image 6, RGBA, HALF_FLOAT>"),
        ((5, 6, 2), "i2", None, "<Image 6 x 5, RG, SIGNED_INT16>"),
        ((5, 6, 2), "i4", "CL_R", "<Image 2 x 6 x 5, R, SIGNED_INT32>"),
        ((7, 5, 6, 1), "f4", None, "<Image 6 x 5 x 7, R, FLOAT>"),
    ]:
        image = Image(np.zeros(shape, dtype), order)
        for each in (image, copy.deepcopy(image), pickle.loads(pickle.dumps(image))):
            assert repr(each) == expected


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Image(np.zeros((4, 4))), "dtype must be one of .* not float64"),
        (lambda: Image(np.zeros((4, 4, 3), "u1")), "1, 2 or 4 channels, not 3"),
        (lambda: Image(np.zeros((4, 4, 2), "u1"), "RGBA"), "last axis .* is 4 long"),
        (lambda: Image(np.zeros((4, 4), "u1"), "R", "FLOAT"), "needs an array of float32"),
        (lambda: Image(np.zeros((4, 4), "u1"), "RGB"), "only with each other"),
        (lambda: Image(np.zeros((4, 4), "u1"), "sRGBA"), "channel_order must be one of"),
        (lambda: Image(np.zeros((0, 4), "u1")), "is no R image"),
        (lambda: Image(np.zeros((4, 8), "f4")[:, ::2]), "contiguous"),
        (lambda: Image(np.zeros(17, "u1")[1:].reshape(2, 2, 4)), "aligned"),
        (lambda: Sampler(addressing="repeat"), "needs normalized coordinates"),
        (lambda: Sampler(filter="cubic"), "filter must be one of"),
        (lambda: Sampler("linear"), "True or False"),
    ],
)
def test_bad_images_and_samplers_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()

"""Images and samplers through SPIR-V."""

import numpy as np
from three_ways import Program

from polylift import Image, Sampler

PROGRAM = Program("""
constant sampler_t EDGE = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

__attribute__((noinline)) float4 look(read_only image2d_t from, sampler_t how, float2 at) {
  return read_imagef(from, how, at);
}

kernel void sample(write_only image2d_t to, read_only image2d_t from, sampler_t given) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  float2 middle = convert_float2(at) + 0.5f;
  const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
  float4 texel = 0;
  for (int i = 0; i < at.x; i++) texel.z = read_imagef(from, border, at + (int2)(i, 0)).z;
  texel.x = look(from, EDGE, middle + (float2)(0.5f, 0)).x;
  texel.y = look(from, given, middle / convert_float2(get_image_dim(from)) + (float2)(1.25f, 0)).y;
  texel.w = read_imagef(from, at).w;
  write_imagef(to, at, texel);
}

kernel void shapes(global int *out, read_only image1d_t line, read_only image1d_array_t lines,
                   read_only image2d_array_t planes, read_only image3d_t volume,
                   read_write image2d_t bytes) {
  int4 size = get_image_dim(volume);
  *out++ = get_image_width(line), *out++ = get_image_array_size(lines);
  *out++ = get_image_height(planes), *out++ = get_image_array_size(planes);
  *out++ = size.x, *out++ = size.y, *out++ = get_image_depth(volume), *out++ = size.w;
  *out++ = get_image_channel_order(line) == CLK_RGBA;
  *out++ = get_image_channel_data_type(bytes) == CLK_UNSIGNED_INT8;
  *out++ = read_imagei(line, 2).y, *out++ = read_imagei(lines, (int2)(1, 2)).x;
  *out++ = read_imagei(planes, (int4)(1, 2, 3, 0)).z, *out++ = read_imagei(volume, (int4)1).w;
  write_imageui(bytes, (int2)(1, 0), read_imageui(bytes, (int2)0) + 40);
}
""")


def test_samplers_from_the_source_and_from_the_host():
    source = np.random.default_rng(4).random((2, 4, 4), "f4")
    expected = source.copy()
    expected[..., 0] = (source[..., 0] + source[:, [1, 2, 3, 3], 0]) / 2
    expected[..., 1] = np.roll(source[..., 1], -1, axis=1)
    expected[..., 2] = source[:, [0, 1, 3, 0], 2] * [0, 1, 1, 0]
    arguments = [Image(0 * source), Image(source), Sampler(True, "repeat", "nearest")]
    PROGRAM.check("sample", (1, 1), (4, 2), arguments, {0: expected}, rtol=1e-5)


def test_every_shape_and_its_queries():
    def numbered(*shape):
        return -np.arange(4 * np.prod(shape), dtype="i2").reshape(*shape, 4)

    arrays = [numbered(5), numbered(3, 2), numbered(4, 3, 2), numbered(2, 3, 6)]
    texels = [arrays[0][2, 1], arrays[1][2, 1, 0], arrays[2][3, 2, 1, 2], arrays[3][1, 1, 1, 3]]
    arrays.append(np.array([[[1, 100, 200, 250], [0] * 4]], "u1"))
    expected = {0: [5, 3, 3, 4, 6, 3, 2, 0, 1, 1, *texels]}
    expected[5] = [[[1, 100, 200, 250], [41, 140, 240, 255]]]
    images = [Image(array, "RGBA") for array in arrays]
    PROGRAM.check("shapes", 1, 1, [np.zeros(14, "i4"), *images], expected)

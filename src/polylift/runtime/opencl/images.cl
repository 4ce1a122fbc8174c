/* Reading, sampling and writing images, and their queries.
 *
 * An image is the address of its description, and a sampler is its CLK_ bits. `dimensions` counts
 * the axes that are addressed and filtered; `axes` is one more for an array. */

#include "library.h"
#include "texels.h"

#define ADDRESS_MODES 0xe
#define NO_SAMPLER (CLK_ADDRESS_NONE | CLK_FILTER_NEAREST)

BUILTIN __attribute__((const)) int __polylift_cast(sampler_t);

HELPER bool is_bordered(int sampler) { return (sampler & ADDRESS_MODES) == CLK_ADDRESS_CLAMP; }

/* Along one axis: the pixel at or before a coordinate, the next one, and the weight of that. */
struct span {
  int low, high;
  float share;
};

/* Pixels beyond the edge are left to load_fields(), except where the image repeats. */
HELPER struct span find_span(description image, int axis, int dimensions, int sampler, float s) {
  int size = image->size[axis], mode = sampler & ADDRESS_MODES;
  if (axis >= dimensions) {
    int layer = (int)__builtin_elementwise_rint(between(s, 0.0f, (float)(size - 1)));
    return (struct span){layer, layer, 0};
  }
  if (mode == CLK_ADDRESS_REPEAT) s -= __builtin_elementwise_floor(s);
  if (mode == CLK_ADDRESS_MIRRORED_REPEAT) s = magnitude(s - 2 * __builtin_elementwise_rint(s / 2));
  if (sampler & CLK_NORMALIZED_COORDS_TRUE) s *= size;
  if (sampler & CLK_FILTER_LINEAR) s -= 0.5f;
  s = between(s, -2.0f, 0x1.fffffep30f);
  float whole = __builtin_elementwise_floor(s);
  int low = (int)whole, high = low + 1;
  if (mode == CLK_ADDRESS_REPEAT) {
    low = pick(low < 0, size - 1, pick(low < size, low, 0));
    high = pick(high < size, high, 0);
  }
  return (struct span){low, high, s - whole};
}

HELPER uint4 nearest_fields(description image, int dimensions, int axes, int sampler, float3 at) {
  sampler &= ~CLK_FILTER_LINEAR;
  int3 pixel = (int3)(find_span(image, 0, dimensions, sampler, at.x).low,
                      find_span(image, 1, dimensions, sampler, at.y).low,
                      find_span(image, 2, dimensions, sampler, at.z).low);
  return load_fields(image, pixel, axes, is_bordered(sampler));
}

HELPER uint4 nearest_fields(description image, int dimensions, int axes, int sampler, int3 at) {
  if (dimensions == 1 && axes == 2) at.y = between(at.y, 0, image->size[1] - 1);
  if (dimensions == 2 && axes == 3) at.z = between(at.z, 0, image->size[2] - 1);
  return load_fields(image, at, axes, is_bordered(sampler));
}

HELPER float4 sample(description image, int dimensions, int axes, int sampler, int3 at) {
  return decode(image, nearest_fields(image, dimensions, axes, sampler, at));
}

/* One loop over the corners keeps one copy of the decoding. The nearest pixel is its first turn. */
HELPER float4 sample(description image, int dimensions, int axes, int sampler, float3 at) {
  struct span x = find_span(image, 0, dimensions, sampler, at.x);
  struct span y = find_span(image, 1, dimensions, sampler, at.y);
  struct span z = find_span(image, 2, dimensions, sampler, at.z);
  bool linear = sampler & CLK_FILTER_LINEAR;
  float4 sum = -0.0f;
  int corner = 0;
  do {
    CONTRACTED
    bool right = corner & 1, below = corner & 2, behind = corner & 4;
    int3 pixel = (int3)(pick(right, x.high, x.low), pick(below, y.high, y.low),
                        pick(behind, z.high, z.low));
    float4 color = decode(image, load_fields(image, pixel, axes, is_bordered(sampler)));
    float weight = pick(right, x.share, 1 - x.share);
    if (dimensions > 1) weight *= pick(below, y.share, 1 - y.share);
    if (dimensions > 2) weight *= pick(behind, z.share, 1 - z.share);
    sum = linear ? sum + weight * color : color;
  } while (linear && ++corner < 1 << dimensions);
  return sum;
}

#define COORDINATES(T)                                    \
  HELPER T##3 in_space(T at) { return (T##3)(at, 0, 0); } \
  HELPER T##3 in_space(T##2 at) { return (T##3)(at, 0); } \
  HELPER T##3 in_space(T##4 at) { return at.xyz; }
COORDINATES(int)
COORDINATES(float)

#define IMAGE __polylift_cast(image)
#define SAMPLER __polylift_cast(s)

/* `parameters` name the image and the coordinates `at`. */
#define READ_COLOR(dimensions, axes, parameters, sampler)                                          \
  BUILTIN float4 read_imagef parameters {                                                          \
    return sample(IMAGE, dimensions, axes, sampler, in_space(at));                                 \
  }                                                                                                \
  BUILTIN half4 read_imageh parameters {                                                           \
    return __builtin_convertvector(sample(IMAGE, dimensions, axes, sampler, in_space(at)), half4); \
  }                                                                                                \
  BUILTIN uint4 read_imageui parameters {                                                          \
    return nearest_fields(IMAGE, dimensions, axes, sampler, in_space(at));                         \
  }                                                                                                \
  BUILTIN int4 read_imagei parameters {                                                            \
    return as_signed(IMAGE, nearest_fields(IMAGE, dimensions, axes, sampler, in_space(at)));       \
  }
#define READ_DEPTH(dimensions, axes, parameters, sampler)            \
  BUILTIN float read_imagef parameters {                             \
    return sample(IMAGE, dimensions, axes, sampler, in_space(at)).x; \
  }

#define WRITE(name, Image, At, axes, Color, widened)                 \
  BUILTIN void name(Image image, At at, Color color) {               \
    store_fields(IMAGE, in_space(at), axes, encode(IMAGE, widened)); \
  }
#define WRITE_COLOR(Image, At, axes)                  \
  WRITE(write_imagef, Image, At, axes, float4, color) \
  WRITE(write_imagei, Image, At, axes, int4, color)   \
  WRITE(write_imageui, Image, At, axes, uint4, color) \
  WRITE(write_imageh, Image, At, axes, half4, __builtin_convertvector(color, float4))
#define WRITE_DEPTH(Image, At, axes) WRITE(write_imagef, Image, At, axes, float, (float4)color)

#define QUERIES_1(Image, axes)                                                 \
  BUILTIN __attribute__((const)) description __polylift_cast(Image);           \
  BUILTIN int get_image_channel_order(Image image) { return IMAGE->order; }    \
  BUILTIN int get_image_channel_data_type(Image image) { return IMAGE->type; } \
  BUILTIN int get_image_width(Image image) { return IMAGE->size[0]; }          \
  BUILTIN int get_image_height(Image image) { return IMAGE->size[1]; }         \
  BUILTIN size_t get_image_array_size(Image image) { return IMAGE->size[axes - 1]; }
#define QUERIES_2(Image, axes) \
  QUERIES_1(Image, axes)       \
  BUILTIN int2 get_image_dim(Image image) { return (int2)(IMAGE->size[0], IMAGE->size[1]); }
#define QUERIES_3(Image, axes)                                        \
  QUERIES_1(Image, axes)                                              \
  BUILTIN int get_image_depth(Image image) { return IMAGE->size[2]; } \
  BUILTIN int4 get_image_dim(Image image) {                           \
    return (int4)(IMAGE->size[0], IMAGE->size[1], IMAGE->size[2], 0); \
  }

/* `lanes` is the width of the coordinates' type. */
#define FUNCTIONS(Image, kind, dimensions, axes, lanes)                                         \
  QUERIES_##dimensions(read_only Image, axes)                                                   \
  QUERIES_##dimensions(write_only Image, axes)                                                  \
  QUERIES_##dimensions(read_write Image, axes)                                                  \
  READ_##kind(dimensions, axes, (read_only Image image, sampler_t s, float##lanes at), SAMPLER) \
  READ_##kind(dimensions, axes, (read_only Image image, sampler_t s, int##lanes at), SAMPLER)   \
  READ_##kind(dimensions, axes, (read_only Image image, int##lanes at), NO_SAMPLER)             \
  READ_##kind(dimensions, axes, (read_write Image image, int##lanes at), NO_SAMPLER)            \
  WRITE_##kind(write_only Image, int##lanes, axes)                                              \
  WRITE_##kind(read_write Image, int##lanes, axes)

FUNCTIONS(image1d_t, COLOR, 1, 1, )
FUNCTIONS(image1d_buffer_t, COLOR, 1, 1, )
FUNCTIONS(image1d_array_t, COLOR, 1, 2, 2)
FUNCTIONS(image2d_t, COLOR, 2, 2, 2)
FUNCTIONS(image2d_array_t, COLOR, 2, 3, 4)
FUNCTIONS(image3d_t, COLOR, 3, 3, 4)
FUNCTIONS(image2d_depth_t, DEPTH, 2, 2, 2)
FUNCTIONS(image2d_array_depth_t, DEPTH, 2, 3, 4)

/* The channel format of a C++ type. */
#ifndef __CHANNEL_DESCRIPTOR_H__
#define __CHANNEL_DESCRIPTOR_H__

#include "texture_types.h"

#ifdef __cplusplus
extern "C++" {
namespace __polylift {

/* `part` is the type of one channel. A type that no texture can hold has no channels. */
template <class T> struct texel {
  typedef char part;
  enum { channels = 0, kind = cudaChannelFormatKindNone };
};

/* The type that has `count` channels. */
template <class Part, int count> struct texel_of {
  typedef Part type;
};

#define __POLYLIFT_TEXEL(Whole, Part, count, Kind)                \
  template <> struct texel<Whole> {                               \
    typedef Part part;                                            \
    enum { channels = count, kind = cudaChannelFormatKind##Kind }; \
  };
#define __POLYLIFT_WIDE_TEXEL(Whole, Part, count, Kind) \
  __POLYLIFT_TEXEL(Whole, Part, count, Kind)            \
  template <> struct texel_of<Part, count> {            \
    typedef Whole type;                                 \
  };
#define __POLYLIFT_TEXELS(name, Part, Kind)     \
  __POLYLIFT_TEXEL(Part, Part, 1, Kind)         \
  __POLYLIFT_TEXEL(name##1, Part, 1, Kind)      \
  __POLYLIFT_WIDE_TEXEL(name##2, Part, 2, Kind) \
  __POLYLIFT_WIDE_TEXEL(name##4, Part, 4, Kind)
__POLYLIFT_TEXEL(char, char, 1, Signed)
__POLYLIFT_TEXELS(char, signed char, Signed)
__POLYLIFT_TEXELS(uchar, unsigned char, Unsigned)
__POLYLIFT_TEXELS(short, short, Signed)
__POLYLIFT_TEXELS(ushort, unsigned short, Unsigned)
__POLYLIFT_TEXELS(int, int, Signed)
__POLYLIFT_TEXELS(uint, unsigned, Unsigned)
__POLYLIFT_TEXELS(float, float, Float)
#undef __POLYLIFT_TEXELS
#undef __POLYLIFT_WIDE_TEXEL
#undef __POLYLIFT_TEXEL
template <> struct texel_of<char, 4> : texel_of<signed char, 4> {};

inline cudaChannelFormatDesc channel_format(int channels, int bits, int kind) {
  cudaChannelFormatDesc format = {bits * (channels > 0), bits * (channels > 1),
                                  bits * (channels > 2), bits * (channels > 3),
                                  (cudaChannelFormatKind)kind};
  return format;
}

} // namespace __polylift

template <class T> inline cudaChannelFormatDesc cudaCreateChannelDesc() {
  typedef __polylift::texel<T> texel;
  return __polylift::channel_format(texel::channels, 8 * sizeof(typename texel::part), texel::kind);
}

#define __POLYLIFT_HALVES(name, channels)                                        \
  inline cudaChannelFormatDesc name() {                                          \
    return __polylift::channel_format(channels, 16, cudaChannelFormatKindFloat); \
  }
__POLYLIFT_HALVES(cudaCreateChannelDescHalf, 1)
__POLYLIFT_HALVES(cudaCreateChannelDescHalf1, 1)
__POLYLIFT_HALVES(cudaCreateChannelDescHalf2, 2)
__POLYLIFT_HALVES(cudaCreateChannelDescHalf4, 4)
#undef __POLYLIFT_HALVES
}
#endif

#endif

/* The `texture` and `surface` templates of CUDA 11 and earlier.
 *
 * Programs for CUDA 12 use both words as names of their own, so the driver includes this file only
 * when a source turns out to need it. On the device a reference is a variable that holds a texture
 * object, which the runtime keeps in step with the host's variable.
 */
#ifndef POLYLIFT_TEXTURE_REFERENCES_H
#define POLYLIFT_TEXTURE_REFERENCES_H

#include "../cuda_runtime.h"

#ifdef __CUDA__
#define __POLYLIFT_REFERENCE(kind) __attribute__((device_builtin_##kind##_type))
#else
#define __POLYLIFT_REFERENCE(kind)
#endif

template <class T, int shape = cudaTextureType1D,
          enum cudaTextureReadMode mode = cudaReadModeElementType>
struct __POLYLIFT_REFERENCE(texture) texture : textureReference {
  texture(int is_normalised = 0, cudaTextureFilterMode filter = cudaFilterModePoint,
          cudaTextureAddressMode addressing = cudaAddressModeClamp,
          cudaChannelFormatDesc format = cudaCreateChannelDesc<T>())
      : textureReference() {
    normalized = is_normalised;
    filterMode = filter;
    addressMode[0] = addressMode[1] = addressMode[2] = addressing;
    channelDesc = format;
  }
};

template <class T, int shape = cudaSurfaceType1D>
struct __POLYLIFT_REFERENCE(surface) surface : surfaceReference {
  surface(cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) { channelDesc = format; }
};

#undef __POLYLIFT_REFERENCE

inline cudaError_t cudaBindTexture(size_t *offset, const textureReference &reference,
                                   const void *start, const cudaChannelFormatDesc &format,
                                   size_t bytes = UINT_MAX) {
  return cudaBindTexture(offset, &reference, start, &format, bytes);
}
inline cudaError_t cudaBindTexture(size_t *offset, const textureReference &reference,
                                   const void *start, size_t bytes = UINT_MAX) {
  return cudaBindTexture(offset, &reference, start, &reference.channelDesc, bytes);
}
inline cudaError_t cudaBindTexture2D(size_t *offset, const textureReference &reference,
                                     const void *start, const cudaChannelFormatDesc &format,
                                     size_t width, size_t height, size_t pitch) {
  return cudaBindTexture2D(offset, &reference, start, &format, width, height, pitch);
}
inline cudaError_t cudaBindTexture2D(size_t *offset, const textureReference &reference,
                                     const void *start, size_t width, size_t height, size_t pitch) {
  return cudaBindTexture2D(offset, reference, start, reference.channelDesc, width, height, pitch);
}
inline cudaError_t cudaUnbindTexture(const textureReference &reference) {
  return cudaUnbindTexture(&reference);
}
inline cudaError_t cudaGetTextureAlignmentOffset(size_t *offset,
                                                 const textureReference &reference) {
  return cudaGetTextureAlignmentOffset(offset, &reference);
}

/* An array knows its own format. */
#define __POLYLIFT_BIND(name, Reference, Array)                                                   \
  inline cudaError_t name(const Reference &reference, Array array,                                \
                          const cudaChannelFormatDesc &format = cudaChannelFormatDesc()) {        \
    return name(&reference, array, &format);                                                      \
  }
__POLYLIFT_BIND(cudaBindTextureToArray, textureReference, cudaArray_const_t)
__POLYLIFT_BIND(cudaBindTextureToMipmappedArray, textureReference, cudaMipmappedArray_const_t)
__POLYLIFT_BIND(cudaBindSurfaceToArray, surfaceReference, cudaArray_const_t)
#undef __POLYLIFT_BIND

#ifdef __CUDA__

namespace __polylift {

/* What reading a texture of T gives. */
template <class T, cudaTextureReadMode mode> struct fetched : same<T> {};
template <class T>
struct fetched<T, cudaReadModeNormalizedFloat> : texel_of<float, texel<T>::channels> {};
#define __POLYLIFT_SINGLE(T) \
  template <> struct fetched<T, cudaReadModeNormalizedFloat> : same<float1> {};
__POLYLIFT_SINGLE(char1)
__POLYLIFT_SINGLE(uchar1)
__POLYLIFT_SINGLE(short1)
__POLYLIFT_SINGLE(ushort1)
#undef __POLYLIFT_SINGLE

template <class Reference> __POLYLIFT_DEVICE unsigned long long object_in(const Reference &held) {
  return *(const unsigned long long *)&held;
}

} // namespace __polylift

#define __POLYLIFT_FETCHED typename __polylift::fetched<T, mode>::type
#define __POLYLIFT_GIVING(Result, name, parameters, how)                                     \
  template <class T, int shape, cudaTextureReadMode mode>                                    \
  __device__ __POLYLIFT_INLINE __POLYLIFT_LIST Result name(                                  \
      const texture<T, shape, mode> &reference, __POLYLIFT_LIST parameters) {                \
    __polylift::sampler s = __polylift::sampler_of(__polylift::object_in(reference));        \
    return __polylift::reader<__POLYLIFT_LIST Result>::how;                                  \
  }
#define __POLYLIFT_OF_REFERENCE(...) __POLYLIFT_GIVING((__POLYLIFT_FETCHED), __VA_ARGS__)
__POLYLIFT_TEXTURE_FUNCTIONS(__POLYLIFT_OF_REFERENCE)
__POLYLIFT_GIVING(
    (typename __polylift::texel_of<typename __polylift::texel<__POLYLIFT_FETCHED>::part, 4>::type),
    tex2Dgather, (float x, float y, int channel = 0), gather(s, x, y, channel))
#undef __POLYLIFT_OF_REFERENCE
#undef __POLYLIFT_GIVING
#undef __POLYLIFT_FETCHED

#define __POLYLIFT_OF_REFERENCE(...) \
  __POLYLIFT_SURFACE_ACCESS(const surfaceReference &, __polylift::object_in(handle), __VA_ARGS__)
__POLYLIFT_SURFACE_FUNCTIONS(__POLYLIFT_OF_REFERENCE)
#undef __POLYLIFT_OF_REFERENCE

#endif
#endif

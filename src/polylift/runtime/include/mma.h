/* Warp matrix operations, as ordinary device code on every target.
 *
 * A warp is cut into groups of N lanes. Each lane holds one column of B and of the accumulator,
 * where the groups take the rows in turn. A group holds its own rows of A, and passes each element
 * round by a shuffle. CUDA leaves all this unspecified, and NVIDIA's layout is another.
 *
 * The sizes have reserved names, since programs define M, N and K as macros.
 */
#ifndef POLYLIFT_MMA_H
#define POLYLIFT_MMA_H

#include "cuda_bf16.h"
#include "cuda_fp16.h"

#if defined(__CUDA__) && defined(__cplusplus)

#define __POLYLIFT_MATRIX __device__ __POLYLIFT_INLINE

namespace nvcuda {
namespace wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

/* To nearest, with ties away from zero. */
__POLYLIFT_MATRIX float __float_to_tf32(float x) {
  float rounded = __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffu);
  return __polylift::select(x == x, rounded, x);
}

/* How an element is kept, and the type in which it is multiplied. */
template <class T, class Wide> struct __widened {
  typedef T stored;
  typedef Wide wide;
  static __POLYLIFT_MATRIX Wide value(T x) { return x; }
};
template <class T> struct __element : __widened<T, T> {};
template <> struct __element<signed char> : __widened<signed char, int> {};
template <> struct __element<unsigned char> : __widened<unsigned char, int> {};
template <> struct __element<__half> : __widened<__half, float> {
  static __POLYLIFT_MATRIX float value(__half x) { return __half2float(x); }
};
template <> struct __element<__nv_bfloat16> : __widened<__nv_bfloat16, float> {
  static __POLYLIFT_MATRIX float value(__nv_bfloat16 x) { return __bfloat162float(x); }
};
template <> struct __element<precision::tf32> : __widened<float, float> {
  static __POLYLIFT_MATRIX float value(float x) {
    return __uint_as_float(__float_as_uint(x) & ~0x1fffu);
  }
};

/* Where a lane's element `i` is in the matrix. */
template <class Use, int __m, int __n, int __k> struct __places;
template <int __m, int __n, int __k> struct __places<accumulator, __m, __n, __k> {
  enum { count = __m * __n / 32 };
  static __POLYLIFT_MATRIX int row(int i) { return i * (32 / __n) + __polylift_lane_id() / __n; }
  static __POLYLIFT_MATRIX int column(int) { return __polylift_lane_id() % __n; }
};
template <int __m, int __n, int __k>
struct __places<matrix_b, __m, __n, __k> : __places<accumulator, __m, __n, __k> {
  enum { count = __k };
  static __POLYLIFT_MATRIX int row(int i) { return i; }
};
template <int __m, int __n, int __k> struct __places<matrix_a, __m, __n, __k> {
  typedef __places<accumulator, __m, __n, __k> sums;
  enum { in_row = (__k + __n - 1) / __n, count = sums::count * in_row };
  static __POLYLIFT_MATRIX int row(int i) { return sums::row(i / in_row); }
  static __POLYLIFT_MATRIX int column(int i) { return (i % in_row * __n + sums::column(0)) % __k; }
};

template <class Use, int __m, int __n, int __k, class T, class Layout = void> struct fragment {
  typedef T element_type;
  typedef typename __element<T>::stored storage_element_type;
  typedef __places<Use, __m, __n, __k> __where;
  enum { num_elements = __where::count, num_storage_elements = num_elements };
  storage_element_type x[num_elements];

  static __POLYLIFT_MATRIX int __offset(int i, int stride, bool by_rows) {
    int row = __where::row(i), column = __where::column(i);
    return __polylift::select(by_rows, row * stride + column, column * stride + row);
  }
};

#define __POLYLIFT_FRAGMENT_TEMPLATE \
  template <class Use, int __m, int __n, int __k, class T, class Layout>
#define __POLYLIFT_FRAGMENT fragment<Use, __m, __n, __k, T, Layout>

__POLYLIFT_FRAGMENT_TEMPLATE __POLYLIFT_MATRIX void
fill_fragment(__POLYLIFT_FRAGMENT &filled, const typename __element<T>::stored &value) {
#pragma unroll
  for (int i = 0; i < filled.num_elements; i++) filled.x[i] = value;
}

/* The lanes of a warp meet at each of these, so each sees what the others wrote before. */
__POLYLIFT_FRAGMENT_TEMPLATE __POLYLIFT_MATRIX void
load_matrix_sync(__POLYLIFT_FRAGMENT &loaded, const typename __element<T>::stored *from,
                 unsigned stride,
                 layout_t layout = __is_same(Layout, col_major) ? mem_col_major : mem_row_major) {
  __syncwarp();
#pragma unroll
  for (int i = 0; i < loaded.num_elements; i++)
    loaded.x[i] = from[loaded.__offset(i, stride, layout == mem_row_major)];
  __syncwarp();
}

template <int __m, int __n, int __k, class T>
__POLYLIFT_MATRIX void
store_matrix_sync(T *to, const fragment<accumulator, __m, __n, __k, T> &stored, unsigned stride,
                  layout_t layout) {
  __syncwarp();
#pragma unroll
  for (int i = 0; i < stored.num_elements; i++)
    to[stored.__offset(i, stride, layout == mem_row_major)] = stored.x[i];
  __syncwarp();
}

#undef __POLYLIFT_FRAGMENT
#undef __POLYLIFT_FRAGMENT_TEMPLATE

template <class T> __POLYLIFT_MATRIX void __finish(T &result, T start, T sum, bool saturates) {
  result = start + sum;
  if (saturates) result = result != result ? 0 : fmin(fmax(result, -__FLT_MAX__), __FLT_MAX__);
}
__POLYLIFT_MATRIX void __finish(__half &result, float start, float sum, bool saturates) {
  sum += start;
  if (saturates) sum = sum != sum ? 0 : fminf(fmaxf(sum, -65504.0f), 65504.0f);
  result = __float2half(sum);
}
__POLYLIFT_MATRIX void __finish(int &result, int start, int sum, bool saturates) {
  result = saturates ? __builtin_elementwise_add_sat(start, sum) : (int)((unsigned)start + sum);
}

template <int __m, int __n, int __k, class Result, class T, class LayoutA, class LayoutB,
          class Addend>
__POLYLIFT_MATRIX void mma_sync(fragment<accumulator, __m, __n, __k, Result> &d,
                                const fragment<matrix_a, __m, __n, __k, T, LayoutA> &a,
                                const fragment<matrix_b, __m, __n, __k, T, LayoutB> &b,
                                const fragment<accumulator, __m, __n, __k, Addend> &c,
                                bool saturates = false) {
  const int in_row = __places<matrix_a, __m, __n, __k>::in_row;
#pragma unroll
  for (int i = 0; i < d.num_elements; i++) {
    typename __element<T>::wide sum = 0;
#pragma unroll
    for (int k = 0; k < __k; k++)
      sum += __shfl_sync(~0u, __element<T>::value(a.x[i * in_row + k / __n]), k % __n, __n) *
             __element<T>::value(b.x[k]);
    __finish(d.x[i], __element<Addend>::value(c.x[i]), sum, saturates);
  }
}

} // namespace wmma
} // namespace nvcuda

#undef __POLYLIFT_MATRIX

#endif
#endif

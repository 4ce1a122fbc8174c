/* Adds the names that CUB had in CUDA 12. */
#pragma once
#include_next <cub/cub.cuh>

#include <cub/iterator/constant_input_iterator.cuh>
#include <cub/iterator/counting_input_iterator.cuh>
#include <cub/iterator/discard_output_iterator.cuh>
#include <cub/iterator/transform_input_iterator.cuh>

CUB_NAMESPACE_BEGIN
__device__ inline unsigned LaneId() { return __polylift_lane_id(); }
__device__ inline unsigned WarpId() { return RowMajorTid(blockDim.x, blockDim.y, blockDim.z) / 32; }
__device__ inline void CTA_SYNC() { __syncthreads(); }
__device__ inline void WARP_SYNC(unsigned members) { __syncwarp(members); }
__device__ inline int WARP_ANY(int flag, unsigned members) { return __any_sync(members, flag); }
__device__ inline int WARP_ALL(int flag, unsigned members) { return __all_sync(members, flag); }
__device__ inline int WARP_BALLOT(int flag, unsigned members) {
  return __ballot_sync(members, flag);
}
__device__ inline unsigned LaneMaskLt() { return (1u << LaneId()) - 1; }
__device__ inline unsigned LaneMaskLe() { return (2u << LaneId()) - 1; }
__device__ inline unsigned LaneMaskGt() { return ~LaneMaskLe(); }
__device__ inline unsigned LaneMaskGe() { return ~LaneMaskLt(); }

template <int Value> struct Int2Type {
  enum { VALUE = Value };
};
template <class T> struct FpLimits {
  static __host__ __device__ T Max() { return ::cuda::std::numeric_limits<T>::max(); }
  static __host__ __device__ T Lowest() { return ::cuda::std::numeric_limits<T>::lowest(); }
};
template <class Dividend, class Divisor>
__host__ __device__ constexpr Dividend DivideAndRoundUp(Dividend dividend, Divisor divisor) {
  return dividend / divisor + (dividend % divisor != 0);
}
CUB_NAMESPACE_END

#define CUB_QUOTIENT_CEILING(x, y) (((x) + (y) - 1) / (y))
#define CUB_ROUND_UP_NEAREST(x, y) (CUB_QUOTIENT_CEILING(x, y) * (y))
#define CUB_ROUND_DOWN_NEAREST(x, y) ((x) / (y) * (y))

// Shuffles of each type and width, votes, matches and reductions, in full, partial and divergent
// warps; and the barriers that count, with threads that have returned.
#include <algorithm>

#include "check.h"

const unsigned everyone = 0xffffffff;
const int threads = 64;

// Fills both halves of a 64-bit type.
template <class T> __host__ __device__ T token(int thread) {
  return (T)((thread + 1) * 0x100000003ll);
}

template <class T> __device__ void shuffle(int operand, int width, T *out) {
  T mine = token<T>(threadIdx.x);
  out += 4 * threadIdx.x;
  out[0] = __shfl_sync(everyone, mine, operand * (int)threadIdx.x - 3, width);
  out[1] = __shfl_up_sync(everyone, mine, operand, width);
  out[2] = __shfl_down_sync(everyone, mine, operand, width);
  out[3] = __shfl_xor_sync(everyone, mine, operand, width);
}

struct Shuffled {
  int ints[4 * threads];
  short shorts[4 * threads];
  float floats[4 * threads];
  double doubles[4 * threads];
  size_t sizes[4 * threads];
  long long constant[4 * threads];
};

__global__ void shuffles(int operand, int width, Shuffled *out) {
  shuffle(operand, width, out->ints);
  shuffle(operand, width, out->shorts);
  shuffle(operand, width, out->floats);
  shuffle(operand, width, out->doubles);
  shuffle(operand, width, out->sizes);
  shuffle(5, 32, out->constant);
}

template <class T> void check_shuffle(int operand, int width, const T *out) {
  for (int t = 0; t < threads; t++) {
    int first = t / width * width, end = first + width;
    const int sources[] = {
        first + ((operand * t - 3) % width + width) % width, t - operand >= first ? t - operand : t,
        t + operand < end ? t + operand : t, (t ^ operand) < end ? t ^ operand : t};
    for (int k = 0; k < 4; k++)
      EXPECT(out[4 * t + k] == token<T>(sources[k]),
             "shuffle %d of %zu bytes by %d, width %d, thread %d", k, sizeof(T), operand, width, t);
  }
}

const int results = 18;
__global__ void collectives(unsigned members, const int *values, unsigned *out) {
  if (!(members >> threadIdx.x % warpSize & 1))
    return;
  int value = values[threadIdx.x], all_equal;
  unsigned bits = value;
  out += results * threadIdx.x;
  __syncwarp(members);
  *out++ = __ballot_sync(members, value & 2);
  *out++ = __any_sync(members, value & 2) != 0;
  *out++ = __all_sync(members, value & 2) != 0;
  *out++ = __uni_sync(members, value & 2) != 0;
  *out++ = __match_any_sync(members, value & 3);
  *out++ = __match_any_sync(members, (double)(value & 3));
  *out++ = __match_all_sync(members, value & 2, &all_equal);
  *out++ = all_equal != 0;
  *out++ = __shfl_sync(members, value, __ffs(members) - 1);
  *out++ = __reduce_add_sync(members, value);
  *out++ = __reduce_add_sync(members, bits);
  *out++ = __reduce_min_sync(members, value);
  *out++ = __reduce_max_sync(members, value);
  *out++ = __reduce_min_sync(members, bits);
  *out++ = __reduce_max_sync(members, bits);
  *out++ = __reduce_and_sync(members, bits);
  *out++ = __reduce_or_sync(members, bits);
  *out++ = __reduce_xor_sync(members, bits);
}

void check_collectives(unsigned members) {
  int *values = zeroed<int>(threads);
  unsigned *out = zeroed<unsigned>(results * threads);
  for (int t = 0; t < threads; t++)
    values[t] = (int)random_bits() | (t < 32 ? 0 : 2);
  collectives<<<1, threads>>>(members, values, out);
  wait_for_kernels();
  for (int t = 0; t < threads; t++) {
    if (!(members >> t % 32 & 1))
      continue;
    unsigned ballot = 0, peers = 0, sum = 0, low = ~0u, high = 0, all = ~0u, any = 0, odd = 0;
    int least = INT_MAX, most = INT_MIN, first = 0;
    for (int lane = 31; lane >= 0; lane--) {
      if (!(members >> lane & 1))
        continue;
      int value = first = values[t / 32 * 32 + lane];
      ballot |= (value & 2 ? 1u : 0u) << lane;
      peers |= ((value & 3) == (values[t] & 3) ? 1u : 0u) << lane;
      sum += value, all &= value, any |= value, odd ^= value;
      least = std::min(least, value), most = std::max(most, value);
      low = std::min<unsigned>(low, value), high = std::max<unsigned>(high, value);
    }
    bool agreed = ballot == 0 || ballot == members;
    const unsigned expected[results] = {ballot,
                                        ballot != 0,
                                        ballot == members,
                                        agreed,
                                        peers,
                                        peers,
                                        agreed ? members : 0,
                                        agreed,
                                        (unsigned)first,
                                        sum,
                                        sum,
                                        (unsigned)least,
                                        (unsigned)most,
                                        low,
                                        high,
                                        all,
                                        any,
                                        odd};
    for (int k = 0; k < results; k++)
      EXPECT(out[results * t + k] == expected[k], "collective %d among %x, thread %d", k, members,
             t);
  }
}

// Current toolkits no longer have the forms without a mask.
#ifdef __POLYLIFT__
__global__ void without_masks(unsigned *out) {
  int t = threadIdx.x;
  if (t % 2)
    return;
  const unsigned got[] = {__activemask(),
                          __ballot(t % 4),
                          (unsigned)__any(t == 2),
                          (unsigned)__all(t < 34),
                          (unsigned)__shfl(t, 2),
                          (unsigned)__shfl_up(t, 2),
                          (unsigned)__shfl_down(t, 2, 8),
                          (unsigned)__shfl_xor(1.0f * t, 6)};
  memcpy(out + 8 * t, got, sizeof got);
}

void check_without_masks() {
  unsigned *out = zeroed<unsigned>(8 * 40);
  without_masks<<<1, 40>>>(out);
  wait_for_kernels();
  for (unsigned t = 0; t < 40; t += 2) {
    unsigned present = t < 32 ? everyone : 0xff;
    const unsigned expected[] = {
        0x55555555 & present, 0x44444444 & present,  t < 32, t < 32, t / 32 * 32 + 2,
        t % 32 ? t - 2 : t,   t % 8 < 6 ? t + 2 : t, t ^ 6};
    for (int k = 0; k < 8; k++)
      EXPECT(out[8 * t + k] == expected[k], "result %d of thread %u is %x", k, t, out[8 * t + k]);
  }
}
#endif

// Threads from `first` on stay, and count how many are above each of 0, 40 and 80.
__global__ void counting_barriers(int first, int *out) {
  int t = threadIdx.x;
  if (t < first)
    return;
  out += 9 * (blockIdx.x * blockDim.x + t);
  for (int bound = 0; bound <= 80; bound += 40) {
    *out++ = __syncthreads_count(t > bound ? t : 0);
    *out++ = __syncthreads_and(t > bound) != 0;
    *out++ = __syncthreads_or(t > bound) != 0;
  }
}

void check_counting_barriers(int first) {
  int *out = zeroed<int>(9 * 3 * 70);
  counting_barriers<<<3, 70>>>(first, out);
  wait_for_kernels();
  for (int i = 0; i < 3 * 3 * 70; i++) {
    int above = std::max(70 - std::max(first, i % 3 * 40 + 1), 0);
    if (i / 3 % 70 >= first)
      CHECK(out[3 * i] == above && out[3 * i + 1] == (above == 70 - first) &&
            out[3 * i + 2] == (above > 0));
  }
}

int main() {
  Shuffled *out = zeroed<Shuffled>(1);
  for (int width = 1; width <= 32; width *= 2)
    for (int operand : {0, 1, 3, 8, 16, 31}) {
      shuffles<<<1, threads>>>(operand, width, out);
      wait_for_kernels();
      check_shuffle(operand, width, out->ints);
      check_shuffle(operand, width, out->shorts);
      check_shuffle(operand, width, out->floats);
      check_shuffle(operand, width, out->doubles);
      check_shuffle(operand, width, out->sizes);
      check_shuffle(5, 32, out->constant);
    }
  for (unsigned members :
       {everyone, 1u, 0x80000000u, 0xffffu, 0x55555555u, 0x80010240u, 0x7fb3c0deu})
    check_collectives(members);
#ifdef __POLYLIFT__
  check_without_masks();
#endif
  check_counting_barriers(0);
  check_counting_barriers(32);
  return finish();
}

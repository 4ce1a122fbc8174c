// What the programs in this folder share: counted checks, managed arrays and seeded inputs.
#pragma once

#include <cstdio>
#include <cstring>

static int failures = 0;

// Only the first failures are shown, since one fault tends to repeat for every input.
#define EXPECT(condition, ...)              \
  do {                                      \
    if (!(condition) && ++failures <= 40) { \
      printf("line %d: ", __LINE__);        \
      printf(__VA_ARGS__);                  \
      printf("\n");                         \
    }                                       \
  } while (0)
#define CHECK(...) EXPECT((__VA_ARGS__), "%s", #__VA_ARGS__)

template <class T> T *zeroed(size_t count) {
  T *array = nullptr;
  CHECK(cudaMallocManaged(&array, count * sizeof(T)) == cudaSuccess);
  memset((void *)array, 0, count * sizeof(T));
  return array;
}

inline void wait_for_kernels() {
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

inline unsigned long long random_bits() {
  static unsigned long long state = 88172645463325252ull;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

inline double random_between(double low, double high) {
  return low + (high - low) * std::ldexp((double)(random_bits() >> 11), -53);
}

template <class To, class From> To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From), "sizes differ");
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Tells the two zeros apart, and takes all NaNs as one.
inline bool identical(long double a, long double b) {
  return a == b ? std::signbit(a) == std::signbit(b) : a != a && b != b;
}

inline int finish() {
  printf(failures ? "%d checks failed\n" : "ok\n", failures);
  return failures != 0;
}

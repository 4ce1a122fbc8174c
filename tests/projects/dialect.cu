// What nvcc builds and clang alone does not. Built with -Dreal=float.
#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(condition) \
  if (!(condition)) return std::printf("line %d: %s\n", __LINE__, #condition), 1
#define GIVE_UP(status) exit(status)

struct Table {
  int size() const { return 3; }
};

int on_host(int x) { return x + 100; }
__device__ int on_device(int x) { return x + 200; }

template <class T> __host__ __device__ T either(T x, bool is_device) {
  return is_device ? on_device(x) : on_host(on_host(x));
}

__host__ __device__ int checked(int x, const Table *tables) {
  if (x < -1) GIVE_UP(1);
  return x < 0 ? tables[0].size() : x;
}

__host__ __device__ inline int toupper(int letter) { return letter - 1; }
__host__ __device__ inline float fmaxf(float a, float b) { return a > b ? a : b; }

__device__ int choose(int which, __device__ const int *from) {
  switch (which) {
  case 0:
    int first = from[0], *unset, second = max(first, from[1]);  // a comment; with a semicolon
    const real scale = 2;
    return second * scale;
  case 1:
    auto last = from[2];
    const int *const all = from;
    float2 pair = {1, 2};
    return last + all[0] + pair.y;
  default:
    return -1;
  }
}

template <int Steps> struct Lanes {
  enum { MASK = (-1 << Steps) & 31 };
};

__global__ void kernel(int *out, int zero) {
  extern __shared__ int start, sized[4];  // static, despite `extern`
  extern __shared__ int words[];
  words[threadIdx.x] = 5 + threadIdx.x;
  sized[threadIdx.x] = 3;
  if (threadIdx.x == 1) start = 2;
  __syncthreads();
  if (out == false || threadIdx.x) return;
  static_assert(Lanes<3>::MASK == 24);
  out[0] = either(1, !zero);
  out[1] = checked(7 + zero, nullptr);
  out[2] = choose(zero, words);
  out[3] = choose(zero + 1, words);
  out[4] = choose(zero + 2, words);
  out[5] = ((int)(out + 3) & 15) + (reinterpret_cast<unsigned>(out + 1) & 15);
  out[6] = fmaxf(zero, 3) + start + sized[0];
}

__global__ void crosses(int *out, int zero) { *out = either(1, zero); }

#define ANYWHERE __host__ __device__
struct Listed {
  std::vector<int> items;
  ANYWHERE int operator[](int position) const;
};
ANYWHERE int Listed::operator[](int position) const {
  int index = abs(position);
  return items[index];
}
ANYWHERE
static int parsed(const char *digits) { return atoi(digits); }
ANYWHERE int twice_parsed(const char *digits) { return 2 * parsed(digits); }

template <class T> ANYWHERE T halved(T x) { return x / 2; }
template <> int halved<int>(int x) { return x >> 1; }

#define ON_DEVICE __device__
struct Plain {
  ON_DEVICE Plain() = default;
  int value = 6;
};

const float spacing = 1.0f / 4;
const int cells = 2 / spacing;
template <int Count> int count() { return Count; }

struct Point {
  int x;
  __device__ Point(uint3 index) : x(index.x) {}
};
__device__ int kind(uint3) { return 1; }
__device__ int kind(dim3) { return 2; }

__global__ void builtin_values(int *out, bool of_thread) {
  if (threadIdx.x != 3) return;
  auto next = threadIdx;
  next.x++;
  uint3 chosen = of_thread ? threadIdx : blockIdx;
  auto [width, height, depth] = blockDim;
  Point point = threadIdx;
  constexpr float least = -1.0f / 0.0f;
  out[0] = next.x, out[1] = chosen.x, out[2] = width * height * depth, out[3] = point.x;
  out[4] = -halved(-kind(blockIdx)), out[5] = kind(gridDim), out[6] = least < -3e38f;
}

int corners(void *cells, int n) {
  int (*rows)[n] = (int (*)[n])cells;
  int (*later)[n];
  later = (int (*)[n])cells + 1;
  return rows[1][0] + later[0][n - 1];
}

__constant__ int named;
static __device__ char letters[4] = "abc";

main() {
  int *out;
  cudaMallocManaged(&out, 7 * sizeof(int));
  kernel<<<1, 4, 4 * sizeof(int)>>>(out, 0);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  EXPECT(std::vector<int>(out, out + 7) == std::vector<int>({201, 7, 12, 14, -1, 16, 8}));
  EXPECT(corners(out, 3) == 14 + 16);
  builtin_values<<<1, 5>>>(out, true);
  cudaDeviceSynchronize();
  EXPECT(std::vector<int>(out, out + 7) == std::vector<int>({4, 3, 5, 3, 1, 2, 1}));
  EXPECT((Listed{{4, 5}}[-1] == 5) && twice_parsed("21") == 42 && count<cells>() == 8);
  Plain plain;
  EXPECT(plain.value == 6);
  Table table;
  EXPECT(either(1, false) == 201 && checked(-1, &table) == 3 && fmaxf(1, 2) == 2);
  int (*unusable)(int) = &on_device;
  (void)unusable;
#ifdef __POLYLIFT__  // today's nvcc refuses these, fails them or leaves them undefined
  int seven = 7;
  char copied[4];
  EXPECT(!cudaMemcpyToSymbol("named", &seven, 4) && !cudaMemcpyFromSymbol(out, named, 4));
  EXPECT(!cudaMemcpyFromSymbol(copied, "letters", 2) && !cudaMemcpyFromSymbol(copied + 2, letters, 2));
  EXPECT(*out == 7 && !memcmp(copied, "abab", 4));
  EXPECT(cudaMemcpyToSymbol("absent", &seven, 4) == cudaErrorInvalidSymbol);
  EXPECT(!(corners < 0) && out > NULL);
  EXPECT(toupper('b') == 'a');
  crosses<<<1, 1>>>(out, 0);
  EXPECT(cudaDeviceSynchronize() == cudaErrorAssert);
#endif
  std::puts("ok");
}

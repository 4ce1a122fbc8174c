// Thrust's containers, iterators and algorithms.
#include <thrust/complex.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/random.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/swap.h>

#include <complex>

#include "check.h"

namespace thrust_tests {

using Ints = thrust::device_vector<int>;

static std::vector<int> fetched(const Ints &from) {
  std::vector<int> to(from.size());
  thrust::copy(from.begin(), from.end(), to.begin());
  return to;
}

struct Draw {
  __host__ __device__ int operator()(int position) const {
    thrust::minstd_rand engine;
    engine.discard(position);
    return engine();
  }
};

__global__ void sort_rows(int *rows) {
  int *row = rows + 3 * threadIdx.x;
  thrust::sort(thrust::device, row, row + 3);
  row[1] = thrust::reduce(thrust::device, row, row + 3);
}

void run() {
  int *rows = managed(std::vector<int>{3, 1, 2, 9, 8, 7});
  sort_rows<<<1, 2>>>(rows);
  CHECK(holds(rows, {1, 6, 3, 7, 24, 9}));

  // One size fits a tile, and the other needs many blocks.
  for (int n : {100, 70001}) {
    std::vector<int> x = numbers<int>(n, -5000, 5000), expected(n);
    Ints a(x.begin(), x.end()), b(n);

    thrust::transform(a.begin(), a.end(), b.begin(), [n] __device__(int v) { return 3 * v + n; });
    std::transform(x.begin(), x.end(), expected.begin(), [n](int v) { return 3 * v + n; });
    CHECK(fetched(b) == expected);
    CHECK(thrust::reduce(a.begin(), a.end()) == std::accumulate(x.begin(), x.end(), 0));

    // Blocks pass on sums of doubles in 16 bytes, which must arrive at once.
    thrust::exclusive_scan(a.begin(), a.end(), b.begin(), 7.0, thrust::plus<double>());
    std::exclusive_scan(x.begin(), x.end(), expected.begin(), 7);
    CHECK(fetched(b) == expected);

    auto odd = [] __host__ __device__(int v) { return v % 2 != 0; };
    b.erase(thrust::copy_if(a.begin(), a.end(), b.begin(), odd), b.end());
    expected.erase(std::copy_if(x.begin(), x.end(), expected.begin(), odd), expected.end());
    CHECK(fetched(b) == expected);

    b.assign(thrust::counting_iterator<int>(0), thrust::counting_iterator<int>(n));
    expected.resize(n);
    std::iota(expected.begin(), expected.end(), 0);
    thrust::stable_sort_by_key(a.begin(), a.end(), b.begin());
    std::stable_sort(expected.begin(), expected.end(), [&](int i, int j) { return x[i] < x[j]; });
    std::sort(x.begin(), x.end());
    CHECK(fetched(a) == x);
    CHECK(fetched(b) == expected);

    auto by_digit = [] __host__ __device__(int v, int w) { return (v & 15) < (w & 15); };
    thrust::stable_sort(b.begin(), b.end(), by_digit);
    std::stable_sort(expected.begin(), expected.end(), by_digit);
    CHECK(fetched(b) == expected);
  }

  auto draws = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), Draw());
  Ints drawn(draws, draws + 300);
  std::vector<int> expected(300);
  std::generate(expected.begin(), expected.end(), std::minstd_rand());
  CHECK(fetched(drawn) == expected);

  // This goes wrong if SFINAE does not see that an overload is deleted.
  thrust::swap_ranges(drawn.begin(), drawn.begin() + 150, drawn.begin() + 150);
  std::rotate(expected.begin(), expected.begin() + 150, expected.end());
  CHECK(fetched(drawn) == expected);

  thrust::device_vector<thrust::complex<double>> z(300);
  thrust::for_each_n(thrust::make_zip_iterator(drawn.begin(), z.begin()), 300,
                     [] __device__(auto pair) {
                       thrust::complex<double> angle(0.5, thrust::get<0>(pair) % 7);
                       thrust::get<1>(pair) = thrust::exp(angle) * angle;
                     });
  for (int i = 0; i < 300; i++) {
    std::complex<double> angle(0.5, expected[i] % 7), found = thrust::complex<double>(z[i]);
    CHECK(std::abs(found - std::exp(angle) * angle) < 1e-12);
  }
}

} // namespace thrust_tests

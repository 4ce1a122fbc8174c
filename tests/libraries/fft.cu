// cuFFT's layouts and callbacks, against the sum that defines the transform.
#include <cufftXt.h>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <initializer_list>

#define OK(call) assert((call) == CUFFT_SUCCESS)

static double sample(int member, int row, int column) {
  return (member * 7 + row * 3 + column * column) % 11 - 5;
}

template <class Complex>
static void check(Complex found, int member, int rows, int columns, int u, int v, int sign = -1) {
  double x = 0, y = 0;
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++) {
      double angle = sign * 2 * M_PI * (1.0 * u * row / rows + 1.0 * v * column / columns);
      x += sample(member, row, column) * cos(angle);
      y += sample(member, row, column) * sin(angle);
    }
  assert(hypot(found.x - x, found.y - y) < (sizeof found == 8 ? 1e-4 : 1e-11));
}

__device__ cufftReal widen(void *data, size_t at, void *, void *) {
  return ((signed char *)data)[at];
}
__device__ void reverse(void *data, size_t at, cufftComplex element, void *last, void *) {
  ((cufftComplex *)data)[*(int *)last - at] = element;
}
__device__ cufftCallbackLoadR load = widen;
__device__ cufftCallbackStoreC store = reverse;
__managed__ int last = 5 * 5 - 1;

int main() {
  cufftHandle plan, back;
  float *real;
  cufftComplex *spectrum;
  cufftDoubleComplex *wide;
  cudaMallocManaged(&real, 1000);
  cudaMallocManaged(&spectrum, 1000);
  cudaMallocManaged(&wide, 1000);

  // Three interleaved signals of five points, both ways.
  int five = 5;
  OK(cufftPlanMany(&plan, 1, &five, &five, 3, 1, &five, 3, 1, CUFFT_Z2Z, 3));
  for (int sign : {CUFFT_FORWARD, CUFFT_INVERSE}) {
    for (int i = 0; i < 15; i++) wide[i] = {sample(i % 3, 0, i / 3), 0};
    OK(cufftExecZ2Z(plan, wide, wide, sign));
    for (int i = 0; i < 15; i++) check(wide[i], i % 3, 1, 5, 0, i / 3, sign);
  }
  assert(cufftExecR2C(plan, real, spectrum) == CUFFT_INVALID_VALUE);
  OK(cufftDestroy(plan));
  assert(cufftDestroy(plan) == CUFFT_INVALID_PLAN);

  size_t work = 1;
  OK(cufftEstimate2d(3, 6, CUFFT_R2C, &work));
  assert(!work && cufftEstimate1d(0, CUFFT_C2C, 1, &work) == CUFFT_INVALID_SIZE);

  // In place, a row of six real values takes the room of four complex ones.
  for (int i = 0; i < 18; i++) real[i / 6 * 8 + i % 6] = sample(0, i / 6, i % 6);
  OK(cufftPlan2d(&plan, 3, 6, CUFFT_R2C));
  OK(cufftExecR2C(plan, real, (cufftComplex *)real));
  for (int i = 0; i < 12; i++) check(((cufftComplex *)real)[i], 0, 3, 6, i / 4, i % 4);
  OK(cufftPlan2d(&back, 3, 6, CUFFT_C2R));
  OK(cufftExecC2R(back, (cufftComplex *)real, real + 100));
  for (int i = 0; i < 18; i++) assert(fabs(real[100 + i] / 18 - sample(0, i / 6, i % 6)) < 1e-5);

  // Five signals of nine bytes, whose spectra are stored backwards.
  void *loader, *storer, *info = &last;
  cudaMemcpyFromSymbol(&loader, load, sizeof loader);
  cudaMemcpyFromSymbol(&storer, store, sizeof storer);
  for (int i = 0; i < 45; i++) ((signed char *)real)[i] = sample(i / 9, 0, i % 9);
  OK(cufftPlan1d(&plan, 9, CUFFT_R2C, 5));
  assert(cufftXtSetCallback(plan, &loader, CUFFT_CB_LD_COMPLEX, nullptr) == CUFFT_INVALID_TYPE);
  OK(cufftXtSetCallback(plan, &loader, CUFFT_CB_LD_REAL, nullptr));
  OK(cufftXtSetCallback(plan, &storer, CUFFT_CB_ST_COMPLEX, &info));
  OK(cufftExecR2C(plan, real, spectrum));
  for (int i = 0; i < 25; i++) check(spectrum[last - i], i / 5, 1, 9, 0, i % 5);
  std::puts("ok");
}

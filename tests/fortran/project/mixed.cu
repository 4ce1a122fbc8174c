struct Record {
  int numbers[9];
};

extern "C" __device__ int in_fortran(Record given);

extern "C" __device__ __noinline__ int in_c(Record given) {
  given.numbers[3] += 5;
  int inner = in_fortran(given);
  return 100 * inner + given.numbers[3];
}

// switch and goto: fall-through, irreducible loops, and jumps into and out of loop nests.
namespace kernels {

__global__ void dense_and_sparse_switch(const int *a, int mode, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  switch (v % 9) {
    case 0: v += 3;  // falls through
    case 1: v *= 2; break;
    default: v -= 11;  // falls through
    case 4: v ^= 5; break;
    case 5:
    case 6: out[i] = -v; return;
    case 7:
      switch (mode) {
        case -1: v = 0; break;
        case 1000000: v += i;  // falls through
        case 2: v += 7;
      }
  }
  switch ((long long)(v & 3) << 33) {
    case 1ll << 33: v += 100; break;
    case 3ll << 33: v += 300; break;
  }
  out[i] = v;
}

__global__ void switch_as_table(const unsigned char *bytes, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float weight;
  switch (bytes[i] >> 5) {
    case 0: weight = 0.5f; break;
    case 1: weight = -3.0f; break;
    case 2: weight = 8.0f; break;
    case 3: weight = 1.25f; break;
    case 5: weight = 7.0f; break;
    default: weight = 2.0f;
  }
  y[i] *= weight;
}

__global__ void interpreter(const int *code, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, pc = i, acc = 0, steps = 0;
  while (steps++ < 20) {
    switch (code[pc++] % 8) {
      case 0: acc += pc; continue;
      case 1: acc -= 3; break;
      case 2: pc += 5; continue;
      case 3:
        if (acc & 1) goto halt;
        break;
      case 4:
        for (int k = 0; k < 4; k++) {
          if (code[pc + k] < 300) break;
          acc++;
        }
        break;
      case 5:
        if (steps > 12) return;
    }
    acc ^= 1;
  }
  acc += 100000;
halt:
  out[i] = acc * 32 + steps;
}

__global__ void duffs_device(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = a[i] % 13 + 1, rounds = (count + 3) / 4,
      sum = 0;
  const int *from = a + i;
  switch (count % 4) {
    case 0:
      do {
        sum += *from++;
        case 3: sum += 2 * *from++;
        case 2: sum += 3 * *from++;
        case 1: sum += 4 * *from++;
      } while (--rounds > 0);
  }
  out[i] = sum + int(from - a);
}

// The entry is per thread when `forced` is negative, and uniform otherwise.
__global__ void two_entries(const int *a, int forced, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned v = a[i], left = v % 11;
  if (forced < 0 ? v & 16 : forced) goto second;
first:
  v = v * 3 + 1;
  if (left-- == 0) goto done;
second:
  v ^= v >> 3;
  if (v % 7 == 0) {
    out[i] = left;
    return;
  }
  goto first;
done:
  out[i] = v;
}

__global__ void three_states(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i, end = i + a[i] % 17;
  unsigned trace = 1;
  if (i % 3 == 1) goto green;
  if (i % 3 == 2) goto blue;
red:
  trace = trace * 5 + 1;
  if (at == end) goto done;
  if (a[at++] & 1) goto blue;
green:
  trace = trace * 5 + 2;
  if (at == end) goto done;
  if (a[at++] & 2) goto red;
blue:
  trace = trace * 5 + 3;
  if (at == end) goto done;
  if (a[at++] & 4) goto green;
  if (trace & 8) goto blue;
  goto red;
done:
  out[i] = trace;
}

__global__ void out_of_nests(const int *a, int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, p, q = -1, r = -1, visits = 0;
  for (p = 0; p < n; p++) {
    for (q = 0; q <= p; q++) {
      for (r = 0; r < 3; r++) {
        int v = a[i + p * 9 + q * 3 + r];
        visits++;
        if (v < 20) goto found;
        if (v < 120) goto next_p;
        if (v < 300) goto next_q;
      }
      visits += 10;
    next_q:;
    }
    visits += 100;
  next_p:;
  }
  visits = -visits;
found:
  out[i] = ((visits * 8 + p) * 8 + q) * 8 + r;
}

__global__ void into_a_nest(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, p = a[i] % 3, q = a[i] % 4, sum = 0, retries = 0;
  if (a[i] > 500) goto resume;
again:
  for (p = 0; p < 3; p++) {
    for (q = 0; q < 4; q++) {
      sum += a[i + p];
    resume:
      sum += q;
      if (sum % 19 == 0 && retries++ < 2) goto again;
    }
  }
  out[i] = sum * 4 + retries;
}

__global__ void barriers_in_an_irreducible_loop(const int *a, int rounds, int *out) {
  __shared__ int ring[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  ring[t] = v;
  if (blockIdx.x & 1) goto read;
write:
  __syncthreads();
  ring[t] = v + rounds;
  if (--rounds <= 0) goto done;
read:
  __syncthreads();
  v += ring[(t + 1) % blockDim.x];
  goto write;
done:
  out[i] = v + ring[t];
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "jumps.cu"
#include "check.h"

int main() {
  CHECK_SIZES(dense_and_sparse_switch, m->a, 1000000, m->out);
  CHECK_SIZES(dense_and_sparse_switch, m->a, 3, m->out);
  CHECK_SIZES(switch_as_table, m->bytes, m->y);
  CHECK_SIZES(interpreter, m->a, m->out);
  CHECK_SIZES(duffs_device, m->a, m->out);
  for (int forced = -1; forced < 2; forced++) CHECK_SIZES(two_entries, m->a, forced, m->out);
  CHECK_SIZES(three_states, m->a, m->out);
  for (int n = 0; n < 7; n += 3) CHECK_SIZES(out_of_nests, m->a, n, m->out);
  CHECK_SIZES(into_a_nest, m->a, m->out);
  CHECK_SIZES(barriers_in_an_irreducible_loop, m->a, 4, m->out);
  return finish();
}
#endif

// Every warp operation, and every launch value, as one row of `out` each.
extern "C" __global__ void exchange(const unsigned *in, unsigned *out) {
  unsigned t = threadIdx.y * blockDim.x + threadIdx.x, x = in[t], rows = 0;
  auto put = [&](unsigned value) { out[rows++ * 128 + t] = value; };
  put(__shfl_sync(~0u, x, 37));
  put(__shfl_sync(~0u, x, x, 8));
  put(__shfl_up_sync(~0u, x, 3));
  put(__shfl_down_sync(~0u, x, 16));
  put(__shfl_xor_sync(~0u, x, 21));
  put(__ballot_sync(~0u, x & 1));
  put(__ballot_sync(t & 16 ? 0xffff0000 : 0xffff, x & 2));
  put(__all_sync(~0u, t != 40));
  put(__activemask());
  put(__match_any_sync(~0u, (unsigned long long)(x % 3) << 62 | x % 2));
  put(__reduce_add_sync(~0u, x));
  put(blockDim.y * 1000 + blockDim.z * 100 + gridDim.x * 10 + gridDim.z);
}

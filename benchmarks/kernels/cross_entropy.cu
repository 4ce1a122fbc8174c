// The loss of each row of logits: a block a row, with two trees in shared memory.
#define BLOCK 128

__global__ void cross_entropy(int classes, const float *logits, const int *labels, float *losses) {
  __shared__ float partial[BLOCK];
  int t = threadIdx.x;
  int start = blockIdx.x * classes;
  float most = -3.0e38f;
  for (int i = t; i < classes; i += BLOCK) most = fmaxf(most, logits[start + i]);
  partial[t] = most;
  __syncthreads();
  for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
    if (t < stride) partial[t] = fmaxf(partial[t], partial[t + stride]);
    __syncthreads();
  }
  most = partial[0];
  __syncthreads();
  float sum = 0.0f;
  for (int i = t; i < classes; i += BLOCK) sum += expf(logits[start + i] - most);
  partial[t] = sum;
  __syncthreads();
  for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
    if (t < stride) partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t == 0) losses[blockIdx.x] = logf(partial[0]) + most - logits[start + labels[blockIdx.x]];
}

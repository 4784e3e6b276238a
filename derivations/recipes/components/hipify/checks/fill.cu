#include <cuda_runtime.h>

__global__ void fill(int *values) { values[threadIdx.x] = 7; }

bool run(int *values) {
  fill<<<1, 64>>>(values);
  return cudaDeviceSynchronize() == cudaSuccess;
}

// The kernel is compiled for every target, and not run.
#include <hip/hip_runtime.h>
#include <rocprim/block/block_reduce.hpp>
#include <rocprim/rocprim_version.hpp>

__global__ void sum(int *values) {
  rocprim::block_reduce<int, 64>().reduce(values[threadIdx.x], values[0]);
}

int main() { return ROCPRIM_VERSION_MAJOR != 3; }

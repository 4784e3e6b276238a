// The kernel is compiled for every target, and not run.
#include <hip/hip_runtime.h>
#include <hipcub/block/block_reduce.hpp>
#include <hipcub/hipcub_version.hpp>

__global__ void sum(int *values) { values[0] = hipcub::BlockReduce<int, 64>().Sum(values[threadIdx.x]); }

int main() { return HIPCUB_VERSION_MAJOR != 3; }

// Prints from a kernel.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void say(int number) { printf("the device says %d\n", number); }

int main() {
  int number = 42;
  void *arguments[] = {&number};
  if (hipError_t error = hipLaunchKernel(reinterpret_cast<void *>(say), 1, 1, arguments, 0, nullptr))
    return std::printf("the kernel failed to launch: %s\n", hipGetErrorName(error)), 1;
  if (hipError_t error = hipDeviceSynchronize())
    return std::printf("the kernel failed as it ran: %s\n", hipGetErrorName(error)), 1;
}

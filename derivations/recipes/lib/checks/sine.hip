// Runs a kernel if there is a GPU, and otherwise only starts HIP.
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

__global__ void sine(float *value) { *value = sinf(*value); }

static void require(hipError_t error, const char *problem) {
  if (error == hipSuccess)
    return;
  std::printf("%s: %s (%s)\n", problem, hipGetErrorName(error), hipGetErrorString(error));
  std::exit(1);
}

int main() {
  int gpus = 0;
  if (hipError_t error = hipGetDeviceCount(&gpus); error != hipSuccess) {
    std::printf("started; the kernel was not run: %s\n", hipGetErrorName(error));
    return error != hipErrorNoDevice;
  }
  float value = 1, *on_gpu;
  require(hipMalloc(&on_gpu, sizeof value), "the GPU gave no memory");
  require(hipMemcpyHtoD(on_gpu, &value, sizeof value), "copying to the GPU failed");
  void *arguments[] = {&on_gpu};
  require(hipLaunchKernel(reinterpret_cast<void *>(sine), 1, 1, arguments, 0, nullptr), "the kernel failed to launch");
  require(hipDeviceSynchronize(), "the kernel failed as it ran");
  require(hipMemcpyDtoH(&value, on_gpu, sizeof value), "copying from the GPU failed");
  std::printf("the GPU says that sin(1) is %f\n", value);
  return std::fabs(value - std::sin(1.0f)) > 1e-5f;
}

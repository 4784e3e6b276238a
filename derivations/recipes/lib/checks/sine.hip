// Runs a kernel if there is a GPU, and otherwise only starts HIP.
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>

__global__ void sine(float *value) { *value = sinf(*value); }

int main() {
  int gpus = 0;
  if (hipError_t error = hipGetDeviceCount(&gpus); error != hipSuccess) {
    std::printf("started; the kernel was not run: %s\n", hipGetErrorName(error));
    return error != hipErrorNoDevice;
  }
  float value = 1, *on_gpu;
  if (hipMalloc(&on_gpu, sizeof value) || hipMemcpyHtoD(on_gpu, &value, sizeof value))
    return 1;
  sine<<<1, 1>>>(on_gpu);
  if (hipMemcpyDtoH(&value, on_gpu, sizeof value))
    return 1;
  std::printf("the GPU says that sin(1) is %f\n", value);
  return std::fabs(value - std::sin(1.0f)) > 1e-5f;
}

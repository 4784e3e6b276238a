// Runs the kernel `sine` from the first of the code objects given that fits the GPU.
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

static void require(hipError_t error, const char *problem) {
  if (error == hipSuccess)
    return;
  printf("%s: %s\n", problem, hipGetErrorName(error));
  exit(1);
}

int main(int count, char **files) {
  hipModule_t module;
  hipFunction_t sine;
  hipError_t error = hipErrorFileNotFound;
  for (int at = 1; at < count && error != hipSuccess; at++)
    error = hipModuleLoad(&module, files[at]);
  require(error, "no code object could be loaded");
  require(hipModuleGetFunction(&sine, module, "sine"), "the kernel is not in its code object");
  float value = 1;
  void *on_gpu, *arguments[] = {&on_gpu};
  require(hipMalloc(&on_gpu, sizeof value), "the GPU gave no memory");
  require(hipMemcpyHtoD(on_gpu, &value, sizeof value), "copying to the GPU failed");
  require(hipModuleLaunchKernel(sine, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL), "the kernel failed to launch");
  require(hipMemcpyDtoH(&value, on_gpu, sizeof value), "the kernel failed as it ran");
  printf("the GPU says that sin(1) is %f\n", value);
  return value < 0.8414f || value > 0.8415f;
}

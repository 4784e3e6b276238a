// Host code alone, as any C++ compiler can build it.
#include <hip/hip_runtime_api.h>

#include <iostream>

int main() {
  int version = 0;
  hipError_t error = hipRuntimeGetVersion(&version);
  std::cout << "HIP " << version << '\n';
  return error != hipSuccess || version != HIP_VERSION;
}

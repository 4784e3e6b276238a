// What the libraries' trials share: arrays in the GPU's memory, and comparing them with the host's.
#include <hip/hip_runtime_api.h>

#include <complex>
#include <cstdio>
#include <cstdlib>
#include <vector>

// In all these libraries 0 is success.
#define REQUIRE(call) \
  if (int status = (call)) { \
    printf("%s failed with status %d\n", #call, status); \
    exit(1); \
  }

template <class T> T *on_gpu(const std::vector<T> &values) {
  T *copy;
  REQUIRE(hipMalloc(&copy, values.size() * sizeof(T)));
  REQUIRE(hipMemcpy(copy, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return copy;
}

template <class T> bool differs(const char *library, const T *of_gpu, const std::vector<T> &of_host) {
  std::vector<T> copy(of_host.size());
  REQUIRE(hipDeviceSynchronize());
  REQUIRE(hipMemcpy(copy.data(), of_gpu, copy.size() * sizeof(T), hipMemcpyDeviceToHost));
  int wrong = 0;
  for (size_t at = 0; at < copy.size(); at++)
    wrong += !(std::abs(copy[at] - of_host[at]) < 1e-9);
  printf("%s: %d of %zu elements differ from the host's\n", library, wrong, copy.size());
  return wrong;
}

// Counting GPUs is a HIP call that is traced even where there are none.
#include <hip/hip_runtime_api.h>
#include <roctracer/roctracer_hip.h>

#include <cstdio>

static void count(uint32_t, uint32_t call, const void *, void *seen) {
  *static_cast<int *>(seen) += call == HIP_API_ID_hipGetDeviceCount;
}

int main() {
  int seen = 0, gpus = 0;
  if (roctracer_enable_domain_callback(ACTIVITY_DOMAIN_HIP_API, count, &seen))
    return 1;
  (void)hipGetDeviceCount(&gpus);
  std::printf("callbacks: %d\n", seen);
  return seen != 2;
}

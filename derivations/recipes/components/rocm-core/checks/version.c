// Fails unless rocm-core's library, its header and HIP's header give one version.
#include <hip/hip_version.h>
#include <rocm-core/rocm_version.h>

int main(void) {
  unsigned major, minor, patch;
  return getROCmVersion(&major, &minor, &patch) != VerSuccess || major != HIP_VERSION_MAJOR ||
         minor != HIP_VERSION_MINOR || patch != ROCM_VERSION_PATCH;
}

#include <rocm-core/rocm_version.h>

VerErrors getROCmVersion(unsigned int *major, unsigned int *minor, unsigned int *patch) {
  if (!major || !minor || !patch)
    return VerIncorrecPararmeters;
  *major = ROCM_VERSION_MAJOR;
  *minor = ROCM_VERSION_MINOR;
  *patch = ROCM_VERSION_PATCH;
  return VerSuccess;
}

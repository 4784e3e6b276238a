// The ROCm release whose HIP this SDK holds, under the names that AMD's rocm-core gives it.
#pragma once

#define ROCM_VERSION_MAJOR @MAJOR@
#define ROCM_VERSION_MINOR @MINOR@
#define ROCM_VERSION_PATCH @PATCH@
#define ROCM_BUILD_INFO "@MAJOR@.@MINOR@.@PATCH@.0-0-rstore"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { VerSuccess, VerIncorrecPararmeters, VerValuesNotDefined, VerErrorMAX } VerErrors;

VerErrors getROCmVersion(unsigned int *major, unsigned int *minor, unsigned int *patch);

#ifdef __cplusplus
}
#endif

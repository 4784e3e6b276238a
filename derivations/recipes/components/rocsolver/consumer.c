#include <rocsolver/rocsolver.h>
#include <stdio.h>

int main(void) {
  char version[64];
  if (rocsolver_get_version_string(version, sizeof version))
    return 1;
  printf("rocSOLVER %s\n", version);
  return rocsolver_dgetrf(NULL, 1, 1, NULL, 1, NULL, NULL) != rocblas_status_invalid_handle;
}

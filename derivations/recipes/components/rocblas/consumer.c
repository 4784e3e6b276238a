// Without a GPU, creating a handle must fail cleanly.
#include <rocblas/rocblas.h>
#include <stdio.h>

int main(void) {
  char version[64];
  if (rocblas_get_version_string(version, sizeof version))
    return 1;
  rocblas_handle handle;
  rocblas_status status = rocblas_create_handle(&handle);
  printf("rocBLAS %s: %s\n", version, rocblas_status_to_string(status));
  return status == rocblas_status_success && rocblas_destroy_handle(handle);
}

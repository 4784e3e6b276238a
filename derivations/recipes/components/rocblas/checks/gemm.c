// Multiplies two matrices on the GPU, and compares the product with the host's.
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>
#include <stdio.h>

enum { N = 64 };

int main(void) {
  // Small whole numbers, so that every order of summing gives the same floats.
  static float host[3][N * N];
  for (int i = 0; i < N * N; i++) {
    host[0][i] = i % 7;
    host[1][i] = i % 5;
  }
  float (*gpu)[N * N], one = 1, zero = 0;
  rocblas_handle handle;
  if (rocblas_create_handle(&handle) || hipMalloc((void **)&gpu, sizeof host) ||
      hipMemcpy(gpu, host, sizeof host, hipMemcpyHostToDevice) ||
      rocblas_sgemm(handle, rocblas_operation_none, rocblas_operation_none, N, N, N, &one, gpu[0],
                    N, gpu[1], N, &zero, gpu[2], N) ||
      hipMemcpy(host, gpu, sizeof host, hipMemcpyDeviceToHost)) {
    puts("a call to HIP or rocBLAS failed");
    return 1;
  }
  int wrong = 0;
  for (int i = 0; i < N * N; i++) {
    float sum = 0;
    for (int k = 0; k < N; k++)
      sum += host[0][k * N + i % N] * host[1][i / N * N + k];
    wrong += sum != host[2][i];
  }
  printf("elements that differ from the host's: %d\n", wrong);
  return wrong != 0;
}

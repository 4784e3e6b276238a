// A product of two matrices.
#include "on_gpu.hpp"
#include <rocblas/rocblas.h>

int main() {
  const int size = 64;
  std::vector<double> left(size * size), right(size * size), product(size * size);
  for (int at = 0; at < size * size; at++) {
    left[at] = at % 7;
    right[at] = at % 5;
  }
  double *result = on_gpu(product);
  for (int at = 0; at < size * size; at++)
    for (int k = 0; k < size; k++)
      product[at] += left[k * size + at % size] * right[at / size * size + k];

  const double one = 1, zero = 0;
  rocblas_handle handle;
  REQUIRE(rocblas_create_handle(&handle));
  REQUIRE(rocblas_dgemm(handle, rocblas_operation_none, rocblas_operation_none, size, size, size, &one, on_gpu(left),
                        size, on_gpu(right), size, &zero, result, size));
  return differs("rocBLAS", result, product);
}

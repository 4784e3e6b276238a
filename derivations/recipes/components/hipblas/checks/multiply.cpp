// A column times a row, by the interface of ROCm 6.
#define HIPBLAS_V2
#include "on_gpu.hpp"
#include <hipblas/hipblas.h>

int main() {
  const std::vector<double> column{1, 2, 3}, row{4, 5};
  std::vector<double> product;
  for (double across : row)
    for (double down : column)
      product.push_back(down * across);

  const double one = 1, zero = 0;
  double *result = on_gpu(std::vector<double>(product.size()));
  hipblasHandle_t handle;
  REQUIRE(hipblasCreate(&handle));
  REQUIRE(hipblasGemmEx(handle, HIPBLAS_OP_N, HIPBLAS_OP_N, 3, 2, 1, &one, on_gpu(column), HIP_R_64F, 3, on_gpu(row),
                        HIP_R_64F, 1, &zero, result, HIP_R_64F, 3, HIPBLAS_COMPUTE_64F, HIPBLAS_GEMM_DEFAULT));
  return differs("hipBLAS", result, product);
}

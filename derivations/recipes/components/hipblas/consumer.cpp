// Calls of ROCm 6's interface, which rocBLAS and rocSOLVER each refuse for want of a handle.
#define HIPBLAS_V2
#include <hipblas/hipblas.h>

static hipblasStatus_t multiply(hipblasOperation_t operation) {
  return hipblasGemmEx(nullptr, operation, operation, 1, 1, 1, nullptr, nullptr, HIP_R_32F, 1, nullptr, HIP_R_32F, 1,
                       nullptr, nullptr, HIP_R_32F, 1, HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT);
}

int main() {
  return multiply(HIPBLAS_OP_N) != HIPBLAS_STATUS_NOT_INITIALIZED ||
         hipblasDgetrf(nullptr, 1, nullptr, 1, nullptr, nullptr) != HIPBLAS_STATUS_NOT_INITIALIZED ||
         // It throws and catches this one, and so needs all of its C++ runtime.
         multiply(hipblasOperation_t(0)) != HIPBLAS_STATUS_INVALID_ENUM;
}

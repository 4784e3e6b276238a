// A linear system whose solution the host knows, solved by rocSOLVER and by hipSOLVER.
#include "on_gpu.hpp"
#include <hipsolver/hipsolver.h>
#include <rocsolver/rocsolver.h>

int main() {
  const int size = 48;
  std::vector<double> matrix(size * size), solution(size), right(size);
  for (int column = 0; column < size; column++) {
    solution[column] = column % 7 - 3;
    for (int row = 0; row < size; row++) {
      // The large elements lie off the diagonal, so rows must be swapped.
      matrix[column * size + row] = (row + 2 * column) % 5 + (row + column == size - 1 ? 5 * size : 0);
      right[row] += matrix[column * size + row] * solution[column];
    }
  }
  int *pivots = on_gpu(std::vector<int>(size)), *info = on_gpu(std::vector<int>(1));
  double *first = on_gpu(right), *second = on_gpu(right), *factors = on_gpu(matrix);

  rocblas_handle handle;
  REQUIRE(rocblas_create_handle(&handle));
  REQUIRE(rocsolver_dgesv(handle, size, 1, on_gpu(matrix), size, pivots, first, size, info));

  hipsolverHandle_t portable;
  REQUIRE(hipsolverCreate(&portable));
  REQUIRE(hipsolverDgetrf(portable, size, size, factors, size, nullptr, 0, pivots, info));
  REQUIRE(hipsolverDgetrs(portable, HIPSOLVER_OP_N, size, 1, factors, size, pivots, second, size, nullptr, 0, info));
  return differs("rocSOLVER", first, solution) + differs("hipSOLVER", second, solution);
}

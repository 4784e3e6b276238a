// A tridiagonal matrix times a vector, by rocSPARSE and by hipSPARSE.
#include "on_gpu.hpp"
#include <hipsparse/hipsparse.h>
#include <rocsparse/rocsparse.h>

int main() {
  const int size = 100;
  std::vector<int> starts{0}, columns;
  std::vector<double> values, vector(size), product(size), zeros(size);
  for (int row = 0; row < size; row++)
    vector[row] = row % 7 + 1;
  for (int row = 0; row < size; row++) {
    for (int column = std::max(row - 1, 0); column < std::min(row + 2, size); column++) {
      columns.push_back(column);
      values.push_back(row + 2 * column + 1);
      product[row] += values.back() * vector[column];
    }
    starts.push_back(columns.size());
  }
  const int count = values.size();
  const double one = 1, zero = 0;
  int *gpu_starts = on_gpu(starts), *gpu_columns = on_gpu(columns);
  double *gpu_values = on_gpu(values), *gpu_vector = on_gpu(vector), *first = on_gpu(zeros), *second = on_gpu(zeros);

  rocsparse_handle handle;
  rocsparse_mat_descr kind;
  REQUIRE(rocsparse_create_handle(&handle));
  REQUIRE(rocsparse_create_mat_descr(&kind));
  REQUIRE(rocsparse_dcsrmv(handle, rocsparse_operation_none, size, size, count, &one, kind, gpu_values, gpu_starts,
                           gpu_columns, nullptr, gpu_vector, &zero, first));

  hipsparseHandle_t portable;
  hipsparseMatDescr_t portable_kind;
  REQUIRE(hipsparseCreate(&portable));
  REQUIRE(hipsparseCreateMatDescr(&portable_kind));
  REQUIRE(hipsparseDcsrmv(portable, HIPSPARSE_OPERATION_NON_TRANSPOSE, size, size, count, &one, portable_kind,
                          gpu_values, gpu_starts, gpu_columns, gpu_vector, &zero, second));
  return differs("rocSPARSE", first, product) + differs("hipSPARSE", second, product);
}

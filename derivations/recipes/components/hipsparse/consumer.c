// The description is kept by rocSPARSE.
#include <hipsparse/hipsparse.h>

int main(void) {
  hipsparseMatDescr_t matrix;
  if (hipsparseCreateMatDescr(&matrix) || hipsparseSetMatIndexBase(matrix, HIPSPARSE_INDEX_BASE_ONE))
    return 1;
  return hipsparseGetMatIndexBase(matrix) != HIPSPARSE_INDEX_BASE_ONE || hipsparseDestroyMatDescr(matrix);
}

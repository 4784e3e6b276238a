#include <rocsparse/rocsparse.h>

int main(void) {
  rocsparse_mat_descr matrix;
  if (rocsparse_create_mat_descr(&matrix) || rocsparse_set_mat_index_base(matrix, rocsparse_index_base_one))
    return 1;
  return rocsparse_get_mat_index_base(matrix) != rocsparse_index_base_one || rocsparse_destroy_mat_descr(matrix);
}

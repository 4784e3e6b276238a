#include <hipblas-common/hipblas-common.h>

int main(void) { return HIPBLAS_STATUS_SUCCESS; }

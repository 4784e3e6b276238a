#include <mpi.h>

#include <mpi-ext.h>
#include <stdio.h>

int main(int count, char **words) {
  int rank = 0, size = 0, sum = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  rank++;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("size %d, sum %d, ROCm %d\n", size, sum, MPIX_ROCM_AWARE_SUPPORT);
  return MPI_Finalize();
}

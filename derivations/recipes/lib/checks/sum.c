// An OpenMP target region, which runs on the host if there is no device.
#include <omp.h>
#include <stdio.h>

int main(void) {
  int sum = 0, on_host = 1;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : on_host)
  for (int i = 1; i <= 1000; i++) {
    sum += i;
    if (i == 1)
      on_host = omp_is_initial_device();
  }
  printf("sum %d on the %s\n", sum, on_host ? "host" : "device");
  return sum != 500500;
}

// Uses the C library in an OpenMP target region, which runs on the host if there is no device.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
  char from[8] = "four", to[8] = "";
#pragma omp target map(to : from, to)
  {
    memcpy(to, from, count + 4);
    printf("the %s says %d\n", omp_is_initial_device() ? "host" : "device", abs(-38 * count) + (int)strlen(to));
  }
}

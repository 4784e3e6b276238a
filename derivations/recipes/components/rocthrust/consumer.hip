// The device's version is compiled for every target, and the host's is run.
#include <thrust/device_ptr.h>
#include <thrust/reduce.h>

int sum_on_device(int *values) {
  return thrust::reduce(thrust::device_pointer_cast(values), thrust::device_pointer_cast(values + 3));
}

int main() {
  int values[] = {1, 2, 3};
  return thrust::reduce(values, values + 3) != 6;
}

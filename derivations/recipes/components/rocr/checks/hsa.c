// Starts ROCr. With no driver, it must say so and not crash.
#include <hsa/hsa.h>
#include <stdio.h>

int main(void) {
  hsa_status_t status = hsa_init();
  printf("hsa_init: %#x\n", status);
  return status != HSA_STATUS_SUCCESS && status != HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

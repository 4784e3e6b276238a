// Draws the same sequence on the GPU and on the host.
#include <hip/hip_runtime_api.h>
#include <hiprand/hiprand.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 4096 };

static int draw(hiprandGenerator_t generator, unsigned *into) {
  return hiprandSetPseudoRandomGeneratorSeed(generator, 42) || hiprandGenerate(generator, into, COUNT) ||
         hipDeviceSynchronize();
}

int main() {
  static unsigned of_host[COUNT], of_gpu[COUNT];
  unsigned *on_gpu = nullptr;
  hiprandGenerator_t host, gpu;
  if (hipMalloc(&on_gpu, sizeof of_gpu) || hiprandCreateGenerator(&gpu, HIPRAND_RNG_PSEUDO_PHILOX4_32_10) ||
      hiprandCreateGeneratorHost(&host, HIPRAND_RNG_PSEUDO_PHILOX4_32_10) || draw(gpu, on_gpu) || draw(host, of_host) ||
      hipMemcpy(of_gpu, on_gpu, sizeof of_gpu, hipMemcpyDeviceToHost)) {
    puts("a call of HIP or hipRAND failed");
    return 1;
  }
  int differs = memcmp(of_host, of_gpu, sizeof of_gpu) || of_gpu[0] == of_gpu[1];
  puts(differs ? "the GPU's numbers are not the host's" : "the GPU's numbers are the host's");
  return differs;
}

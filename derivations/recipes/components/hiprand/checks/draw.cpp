// The same sequence, drawn on the GPU and on the host.
#include "on_gpu.hpp"
#include <hiprand/hiprand.h>

int main() {
  std::vector<double> of_host(4096);
  double *of_gpu = on_gpu(of_host);
  hiprandGenerator_t host, gpu;
  REQUIRE(hiprandCreateGeneratorHost(&host, HIPRAND_RNG_PSEUDO_PHILOX4_32_10));
  REQUIRE(hiprandCreateGenerator(&gpu, HIPRAND_RNG_PSEUDO_PHILOX4_32_10));
  for (auto [generator, into] : {std::pair(host, of_host.data()), std::pair(gpu, of_gpu)}) {
    REQUIRE(hiprandSetPseudoRandomGeneratorSeed(generator, 42));
    REQUIRE(hiprandGenerateUniformDouble(generator, into, of_host.size()));
  }
  REQUIRE(hipDeviceSynchronize());
  REQUIRE(of_host[0] == of_host[1]);
  return differs("hipRAND", of_gpu, of_host);
}

#include <hiprand/hiprand.h>
#include <hiprand/hiprand_kernel.h>

__global__ void draw(float *value) {
  hiprandState state;
  hiprand_init(1, threadIdx.x, 0, &state);
  *value = hiprand_uniform(&state);
}

// The call is new in ROCm 6, and its table is rocRAND's.
int main() {
  hiprandDirectionVectors32_t *vectors = nullptr;
  if (hiprandGetDirectionVectors32(&vectors, HIPRAND_DIRECTION_VECTORS_32_JOEKUO6))
    return 1;
  return vectors[0][0] != 0x80000000;
}

// The version is asked of rocFFT.
#include <hipfft/hipfft.h>

int main(void) {
  int version = 0;
  hipfftHandle plan;
  return hipfftGetVersion(&version) || version < 10000 || hipfftCreate(&plan) || hipfftDestroy(plan);
}

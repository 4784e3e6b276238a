// A Fourier transform by rocFFT and by hipFFT, against the sum that defines it.
#include "on_gpu.hpp"
#include <hipfft/hipfft.h>
#include <rocfft/rocfft.h>

int main() {
  const size_t length = 64;
  std::vector<std::complex<double>> signal(length), spectrum(length);
  for (size_t at = 0; at < length; at++) {
    signal[at] = {double(at % 7), double(at % 5)};
    for (size_t wave = 0; wave < length; wave++)
      spectrum[wave] += signal[at] * std::polar(1.0, -2 * M_PI * (wave * at % length) / length);
  }

  auto *first = on_gpu(signal);
  rocfft_plan plan;
  REQUIRE(rocfft_setup());
  REQUIRE(rocfft_plan_create(&plan, rocfft_placement_inplace, rocfft_transform_type_complex_forward,
                             rocfft_precision_double, 1, &length, 1, nullptr));
  REQUIRE(rocfft_execute(plan, (void **)&first, nullptr, nullptr));

  auto *second = on_gpu(signal);
  hipfftHandle portable;
  REQUIRE(hipfftPlan1d(&portable, length, HIPFFT_Z2Z, 1));
  REQUIRE(hipfftExecZ2Z(portable, (hipfftDoubleComplex *)second, (hipfftDoubleComplex *)second, HIPFFT_FORWARD));
  return differs("rocFFT", first, spectrum) + differs("hipFFT", second, spectrum);
}

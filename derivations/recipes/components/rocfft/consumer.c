// Its header needs size_t.
#include <stdio.h>

#include <rocfft/rocfft.h>

int main(void) {
  char version[64];
  rocfft_plan_description description;
  if (rocfft_get_version_string(version, sizeof version) || rocfft_plan_description_create(&description))
    return 1;
  printf("rocFFT %s\n", version);
  return rocfft_plan_description_destroy(description);
}

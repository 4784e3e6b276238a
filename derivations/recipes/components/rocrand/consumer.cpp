#include <rocrand/rocrand.h>

#include <cstdio>

int main() {
  int version = 0;
  if (rocrand_get_version(&version))
    return 1;
  std::printf("rocRAND %d\n", version);
  return version != ROCRAND_VERSION;
}

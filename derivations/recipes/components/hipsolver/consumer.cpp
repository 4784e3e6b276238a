#include <hipsolver/hipsolver.h>

int main() {
  hipsolverSyevjInfo_t info;
  if (hipsolverCreateSyevjInfo(&info) || hipsolverXsyevjSetMaxSweeps(info, 10) || hipsolverDestroySyevjInfo(info))
    return 1;
  int size;
  return hipsolverDgetrf_bufferSize(nullptr, 1, 1, nullptr, 1, &size) != HIPSOLVER_STATUS_NOT_INITIALIZED;
}

#include <amd-dbgapi/amd-dbgapi.h>

int main(void) {
  uint32_t major, minor, patch;
  amd_dbgapi_get_version(&major, &minor, &patch);
  return minor != AMD_DBGAPI_VERSION_MINOR;
}

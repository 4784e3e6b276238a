// Fails unless AMD SMI gives its version.
#include <amd_smi/amdsmi.h>

int main(void) {
  amdsmi_version_t version;
  return amdsmi_get_lib_version(&version) != AMDSMI_STATUS_SUCCESS;
}

// Fails unless AMD SMI gives its version.
#include <amd_smi/amdsmi.h>

int main(void) {
  amdsmi_version_t version;
  // Asked for no kind of device, it needs no driver.
  return amdsmi_init(0) || amdsmi_get_lib_version(&version) || version.year < 24;
}

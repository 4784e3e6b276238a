#include <rocm_smi/rocm_smi.h>

int main() {
  rsmi_version_t version;
  return rsmi_version_get(&version) || version.major != 7;
}

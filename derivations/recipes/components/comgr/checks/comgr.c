// Compiles an OpenCL kernel that needs the device libraries, for the target given.
#include <amd_comgr/amd_comgr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) ? (fputs("failed: " #call "\n", stderr), exit(1)) : (void)0)

int main(int argc, char **argv) {
  const char *source = "kernel void sine(global float *x) { *x = sin(*x); }";
  char isa[100];
  snprintf(isa, sizeof isa, "amdgcn-amd-amdhsa--%s", argv[argc - 1]);

  amd_comgr_data_t data;
  amd_comgr_data_set_t set, next;
  amd_comgr_action_info_t info;
  MUST(amd_comgr_create_data(AMD_COMGR_DATA_KIND_SOURCE, &data));
  MUST(amd_comgr_set_data(data, strlen(source), source));
  MUST(amd_comgr_set_data_name(data, "sine.cl"));
  MUST(amd_comgr_create_data_set(&set));
  MUST(amd_comgr_data_set_add(set, data));
  MUST(amd_comgr_create_action_info(&info));
  MUST(amd_comgr_action_info_set_language(info, AMD_COMGR_LANGUAGE_OPENCL_1_2));
  MUST(amd_comgr_action_info_set_isa_name(info, isa));

  amd_comgr_action_kind_t steps[] = {
      AMD_COMGR_ACTION_ADD_PRECOMPILED_HEADERS,
      AMD_COMGR_ACTION_COMPILE_SOURCE_WITH_DEVICE_LIBS_TO_BC,
      AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE,
      AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE,
  };
  for (size_t step = 0; step < sizeof steps / sizeof *steps; step++, set = next) {
    MUST(amd_comgr_create_data_set(&next));
    MUST(amd_comgr_do_action(steps[step], info, set, next));
  }
  size_t count;
  MUST(amd_comgr_action_data_count(set, AMD_COMGR_DATA_KIND_EXECUTABLE, &count));
  return count != 1;
}

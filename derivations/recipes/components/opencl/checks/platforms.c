// Lists OpenCL's platforms through the loader, and fails unless one is AMD's.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  printf("status %d\n", clGetPlatformIDs(16, platforms, &count));
  int is_missing = 1;
  for (cl_uint at = 0; at < count && at < 16; at++) {
    char name[256] = "";
    clGetPlatformInfo(platforms[at], CL_PLATFORM_NAME, sizeof name, name, NULL);
    puts(name);
    is_missing &= !strstr(name, "AMD");
  }
  return is_missing;
}

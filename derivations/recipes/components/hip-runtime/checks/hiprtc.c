// Compiles a kernel that includes clang's and HIP's headers, at run time, for the target given,
// and prints the code object.
#include <hip/hiprtc.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  const char *source = "#include <float.h>\n#include <hip/hip_fp16.h>\n#include <hip/hip_runtime.h>\n"
                       "extern \"C\" __global__ void sine(float *x) { *x = sinf(*x) + FLT_MIN; }";
  char flag[100];
  snprintf(flag, sizeof flag, "--offload-arch=%s", argv[argc - 1]);
  const char *flags[] = {flag};
  hiprtcProgram program;
  size_t size;
  if (hiprtcCreateProgram(&program, source, "sine.hip", 0, NULL, NULL))
    return 1;
  if (hiprtcCompileProgram(program, 1, flags)) {
    hiprtcGetProgramLogSize(program, &size);
    char *log = calloc(size + 1, 1);
    hiprtcGetProgramLog(program, log);
    fputs(log, stderr);
    return 1;
  }
  hiprtcGetCodeSize(program, &size);
  char *code = malloc(size);
  return hiprtcGetCode(program, code) || fwrite(code, size, 1, stdout) != 1;
}

// Preloaded, it answers for one GPU, $PRETEND_GPU, that runs nothing. It prints each kernel that is launched from a module.
// So a library can be followed as far as choosing, or compiling, the code object that a GPU would get.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <elf.h>
#include <fstream>
#include <sstream>
#include <string>

using std::string;

static const string target = getenv("PRETEND_GPU"), processor = target.substr(0, target.find(':'));
static const int wave = processor.size() == strlen("gfx90a") ? 64 : 32;

static hipError_t load(hipModule_t *module, const string &code) {
  *module = (hipModule_t) new string(code);
  return code.find("amdgcn-amd-amdhsa--" + processor) == string::npos ? hipErrorNoBinaryForGpu : hipSuccess;
}

static hipError_t launch(const char *kernel) {
  printf("launched %s\n", kernel);
  return hipSuccess;
}

template <class T, class Value> static hipError_t give(T *place, Value value) {
  *place = T(value);
  return hipSuccess;
}

extern "C" {
hipError_t hipGetDeviceCount(int *count) { return give(count, 1); }
hipError_t hipGetDevice(int *device) { return give(device, 0); }
hipError_t hipSetDevice(int) { return hipSuccess; }
hipError_t hipGetLastError() { return hipSuccess; }
hipError_t hipPeekAtLastError() { return hipSuccess; }
hipError_t hipDeviceSynchronize() { return hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }
hipError_t hipStreamCreate(hipStream_t *stream) { return give(stream, nullptr); }
hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }
hipError_t hipStreamIsCapturing(hipStream_t, hipStreamCaptureStatus *status) { return give(status, 0); }
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned) { return give(event, malloc(1)); }
hipError_t hipEventRecord(hipEvent_t, hipStream_t) { return hipSuccess; }
hipError_t hipEventDestroy(hipEvent_t) { return hipSuccess; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t *gpu, int) {
  *gpu = {};
  strcpy(gpu->gcnArchName, target.c_str());
  gpu->warpSize = wave;
  gpu->multiProcessorCount = 104;
  gpu->totalGlobalMem = size_t(64) << 30;
  gpu->sharedMemPerBlock = gpu->maxSharedMemoryPerMultiProcessor = 65536;
  gpu->maxThreadsPerBlock = gpu->maxThreadsPerMultiProcessor = 1024;
  for (int axis = 0; axis < 3; axis++) {
    gpu->maxThreadsDim[axis] = 1024;
    gpu->maxGridSize[axis] = 1 << 30;
  }
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t which, int) {
  return give(value, which == hipDeviceAttributeWarpSize ? wave : 104);
}

hipError_t hipMalloc(void **memory, size_t size) { return give(memory, calloc(size, 1)); }
hipError_t hipFree(void *) { return hipSuccess; }
hipError_t hipMemsetAsync(void *, int, size_t, hipStream_t) { return hipSuccess; }

hipError_t hipMemcpy(void *to, const void *from, size_t size, hipMemcpyKind) {
  memcpy(to, from, size);
  return hipSuccess;
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t size, hipMemcpyKind kind, hipStream_t) {
  return hipMemcpy(to, from, size, kind);
}

hipError_t hipModuleLoad(hipModule_t *module, const char *file) {
  std::ostringstream code;
  code << std::ifstream(file).rdbuf();
  return load(module, code.str());
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *code) {
  // The table of sections comes last.
  auto *header = (const Elf64_Ehdr *)code;
  return load(module, string((const char *)code, header->e_shoff + header->e_shnum * header->e_shentsize));
}

hipError_t hipModuleUnload(hipModule_t) { return hipSuccess; }

hipError_t hipModuleGetFunction(hipFunction_t *kernel, hipModule_t module, const char *name) {
  return ((string *)module)->find(name + string(".kd")) == string::npos ? hipErrorNotFound : give(kernel, strdup(name));
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, hipFunction_t, int, size_t) {
  return give(blocks, 1);
}

hipError_t hipModuleLaunchKernel(hipFunction_t kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 unsigned, hipStream_t, void **, void **) {
  return launch((const char *)kernel);
}

// Its header is only for HIP's compiler. The other arguments are not read.
hipError_t hipExtModuleLaunchKernel(hipFunction_t kernel) { return launch((const char *)kernel); }
}

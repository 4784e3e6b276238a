// Fails unless the LLVM that it is linked with knows AMD's GPUs.
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  return !LLVMGetTargetFromName("amdgcn");
}

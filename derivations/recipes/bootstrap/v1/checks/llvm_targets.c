// Links against LLVM, and finds the back ends that ROCm needs in it.
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

int main(void) {
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargets();
  return !(LLVMGetTargetFromName("amdgcn") && LLVMGetTargetFromName("nvptx64"));
}

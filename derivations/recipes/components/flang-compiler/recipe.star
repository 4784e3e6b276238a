"""LLVM's Fortran compiler, with as much of MLIR as it links. Like the stages, it installs raw."""

load("//bootstrap/v1/batches.star", "by_clang", "cmake_flags", "in_batches", "long_build", "unpack")
load("//bootstrap/v1/toolchain.star", "cxx_runtime")
load("//lib/llvm.star", "llvm_source")

_CLASHES = source("clashes-flang.txt")
_FOLDERS = ["flang", "mlir", "cmake"]

# Flang asks for every dialect of MLIR, and uses these.
_DIALECTS = [
    "AffineDialect", "ArithDialect", "ComplexDialect", "ControlFlowDialect", "DLTIDialect", "FuncDialect",
    "FuncInlinerExtension", "GPUDialect", "LLVMDialect", "LLVMIRTransforms", "MathDialect", "MemRefDialect",
    "NVVMDialect", "OpenACCDialect", "OpenMPDialect", "SCFDialect", "VectorDialect",
]

# Those bring these along, and they get empty archives. If flang does not link, it needs one of them.
_UNUSED = [
    "AMDGPUDialect", "AffineTransforms", "Async.*", "Bufferization.*", "ConvertToLLVMPass", "ExecutionEngineUtils",
    "FuncTransforms", "GPUTransforms", "GPUUtils", "IndexDialect", "LinalgDialect", "MemRefToLLVM", "MeshDialect",
    "(NVVM|ROCDL)T.*", "SCFUtils", "SPIRV.*", "ShardingInterface",
    "SparseTensorDialect", "TargetLLVM", "TensorTransforms", "VectorTransforms", "X86VectorDialect", "XeVMDialect",
]

def flang_compiler(stack, _packages):
    release, change = stack.release, stack.changes.get("flang-compiler", {})
    llvm, raw, major = stack.llvm, stack.raw_llvm, release.major
    both = by_clang(llvm) | {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_FIND_USE_CMAKE_SYSTEM_PATH": "OFF",
        "CMAKE_PREFIX_PATH": f"{raw};{cxx_runtime}",
        "CMAKE_OPTIMIZE_DEPENDENCIES": "ON",
        "LLVM_USE_LINKER": "lld",
        "LLVM_ENABLE_WARNINGS": "OFF",
        "MLIR_LINK_MLIR_DYLIB": "OFF",
    }
    mlir_flags = cmake_flags(both | in_batches(32) | {"MLIR_INCLUDE_TESTS": "OFF"})
    flags = cmake_flags(both | in_batches(12) | {
        "CMAKE_DISABLE_PRECOMPILE_HEADERS": "ON",
        # It uses this module without including it.
        "CMAKE_PROJECT_INCLUDE": "CMakePushCheckState",
        "MLIR_DIR": "/build/mlir/lib/cmake/mlir",
        "FLANG_INCLUDE_TESTS": "OFF",
        "FLANG_PLUGIN_SUPPORT": "OFF",
    } | change.get("cmake", {}))
    dialects = ";".join(["MLIR" + name for name in _DIALECTS])
    unused = "MLIR(%s)[.]a" % "|".join(_UNUSED)
    return long_build(
        release,
        name = "flang-compiler",
        description = "The Fortran compiler, without its runtime",
        compiler = llvm,
        memory = "7 GiB",
        time = "3h",
        disk = "600 MiB",
        gfx = stack.gfx,
        variant = stack.variant,
        phases = {
            "unpack": unpack(llvm_source(release, stack.changes, "flang-compiler", _FOLDERS), _FOLDERS),
            "configure": f"""
cmake -S source/mlir -B mlir -G Ninja {mlir_flags}
cat >> mlir/lib/cmake/mlir/MLIRConfig.cmake <<END
set_property(GLOBAL PROPERTY MLIR_DIALECT_LIBS "{dialects}")
set_property(GLOBAL PROPERTY MLIR_EXTENSION_LIBS "")
END
cmake -S source/flang -B build -G Ninja {flags}
""",
            "build": f"""
export BATCH_CLASHES={_CLASHES}
ninja -C build -t inputs flang | grep -o 'lib/libMLIR.*[.]a$' > archives
for archive in $(grep -E '{unused}' archives); do ar rc mlir/$archive; done
# Flang includes the headers of every dialect, and the target mlir-headers has only some.
ninja -C mlir -t targets all | grep -o '^include/[^:]*[.]inc' > headers
ninja -C mlir $(cat headers) $(grep -Ev '{unused}' archives)
ninja -C build flang module_files
""",
            "install": f"""
mkdir -p $out/bin $out/include/flang
cp build/bin/flang-{major} $out/bin
ln -s flang-{major} $out/bin/flang
cp build/include/flang/{{*.mod,ISO_Fortran_binding.h}} $out/include/flang
""",
        },
        checks = {
            "compiles": "echo 'use iso_c_binding; print *, c_int; end' > main.f90 && $out/bin/flang -c main.f90",
        },
    )

# Links LLVM as one shared library and as its parts, and clang's.
cmake_minimum_required(VERSION 3.21)
project(llvm_project C CXX)

find_package(LLVM REQUIRED CONFIG)
find_package(Clang REQUIRED CONFIG)
include_directories(${LLVM_INCLUDE_DIRS} ${CLANG_INCLUDE_DIRS})

add_executable(shared amdgpu.cpp)
target_link_libraries(shared clang-cpp LLVM)

llvm_map_components_to_libnames(parts amdgpuinfo target)
add_executable(static amdgpu.cpp)
target_link_libraries(static ${parts})

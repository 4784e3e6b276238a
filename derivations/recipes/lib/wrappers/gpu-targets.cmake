# Chooses GPU_BUILD_TARGETS, for which hip::device gives --offload-arch.

if(NOT DEFINED GPU_TARGETS)
  if(CMAKE_HIP_ARCHITECTURES)
    set(GPU_TARGETS "${CMAKE_HIP_ARCHITECTURES}")
  else()
    # Projects read it.
    file(STRINGS "${HIP_PACKAGE_PREFIX_DIR}/share/rstore/gfx" GPU_TARGETS)
    set(_HIP_DEFAULT_TARGETS "${GPU_TARGETS}")
  endif()
endif()
set(GPU_BUILD_TARGETS "${GPU_TARGETS}")

# The SDK's compilers have the same default, and drop it if the project gives a target of its own.
get_filename_component(_hip_compiler "${CMAKE_CXX_COMPILER}" REALPATH)
get_filename_component(_hip_prefix "${HIP_PACKAGE_PREFIX_DIR}" REALPATH)
string(FIND "${_hip_compiler}" "${_hip_prefix}/" _hip_position)
if(_hip_position EQUAL 0 AND "${GPU_TARGETS}" STREQUAL "${_HIP_DEFAULT_TARGETS}")
  set(GPU_BUILD_TARGETS "")
endif()

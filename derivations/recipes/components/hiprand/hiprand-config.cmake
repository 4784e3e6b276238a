# In place of Debian's files, which are written for /usr/lib/x86_64-linux-gnu.
include(CMakeFindDependencyMacro)
find_dependency(hip)
find_dependency(rocrand)

get_filename_component(_hiprand_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET hip::hiprand)
  add_library(hip::hiprand SHARED IMPORTED)
  set_target_properties(hip::hiprand PROPERTIES
    IMPORTED_LOCATION "${_hiprand_prefix}/lib/libhiprand.so.1"
    IMPORTED_SONAME libhiprand.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_hiprand_prefix}/include/hiprand;${_hiprand_prefix}/include"
    INTERFACE_LINK_LIBRARIES "roc::rocrand;hip::host")
endif()

foreach(_hiprand_name hiprand HIPRAND)
  set(${_hiprand_name}_INCLUDE_DIR "${_hiprand_prefix}/include")
  set(${_hiprand_name}_INCLUDE_DIRS "${_hiprand_prefix}/include")
  set(${_hiprand_name}_LIBRARY hip::hiprand)
  set(${_hiprand_name}_LIBRARIES hip::hiprand)
endforeach()

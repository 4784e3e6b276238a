# Changes targets once the whole project is read. `quicker_targets` in lib/cmake.star gives the variables.

function(quicken_targets)
  foreach(target IN LISTS PRECOMPILED)
    set(header "${CMAKE_BINARY_DIR}/${target}-precompiled.hpp")
    list(TRANSFORM PRECOMPILED_${target} REPLACE "(.+)" "#include <\\1>" OUTPUT_VARIABLE lines)
    list(JOIN lines "\n" text)
    file(CONFIGURE OUTPUT "${header}" CONTENT "${text}\n")
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${header}>")
    # Or ccache would take each build's header for a new one.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-Xclang -fno-pch-timestamp>")

    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "${NOT_PRECOMPILED}")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}")
      set_property(SOURCE "${source}" TARGET_DIRECTORY ${target} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    endforeach()
  endforeach()
  set_property(TARGET ${UNUSED_TARGETS} PROPERTY EXCLUDE_FROM_ALL ON)
endfunction()

cmake_language(DEFER CALL quicken_targets)

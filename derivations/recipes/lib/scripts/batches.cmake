# Compiles the sources of BATCH_TARGET in batches of BATCH_SIZE, which parse each header once.
# lib/library.star describes the other variables.
#
# CMake's own unity builds leave out every file that has definitions of its own, and let one
# file's macros reach the next.

cmake_policy(SET CMP0057 NEW)

# The macros that `file` defines, or ALONE if one comes before a header that it might configure.
function(batch_own_macros file result)
  file(STRINGS "${file}" lines REGEX "^[ \t]*#[ \t]*(define|include)")
  set(${result} ALONE PARENT_SCOPE)
  if(NOT lines MATCHES "#[ \t]*define.*#[ \t]*include")
    string(REGEX MATCHALL "#[ \t]*define[ \t]+[A-Za-z0-9_]+" macros "${lines}")
    list(TRANSFORM macros REPLACE ".*[ \t]" "")
    set(${result} "${macros}" PARENT_SCOPE)
  endif()
endfunction()

function(batch_sources)
  get_target_property(folder ${BATCH_TARGET} SOURCE_DIR)
  get_target_property(sources ${BATCH_TARGET} SOURCES)
  set(scope TARGET_DIRECTORY ${BATCH_TARGET})
  set(chosen ${sources})
  list(FILTER chosen INCLUDE REGEX "\\.cpp$")
  list(FILTER chosen EXCLUDE REGEX "${BATCH_ALONE}")
  foreach(source IN LISTS chosen)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}" OUTPUT_VARIABLE file)
    batch_own_macros("${file}" macros)
    get_property(definitions SOURCE "${file}" ${scope} PROPERTY COMPILE_DEFINITIONS)
    get_property(flags SOURCE "${file}" ${scope} PROPERTY COMPILE_FLAGS)
    get_property(options SOURCE "${file}" ${scope} PROPERTY COMPILE_OPTIONS)
    if(macros STREQUAL "ALONE" OR flags OR options)
      continue()
    endif()

    string(REGEX MATCH "${BATCH_APART}" variant "${source}")
    string(MAKE_C_IDENTIFIER "batch_${definitions}${variant}_" kind)
    math(EXPR number "(${${kind}} + 0) / ${BATCH_SIZE}")
    math(EXPR ${kind} "${${kind}} + 1")
    set(batch "${CMAKE_BINARY_DIR}/${kind}${number}.cpp")
    if(NOT batch IN_LIST sources)
      file(WRITE "${batch}" "#pragma clang diagnostic error \"-Wmacro-redefined\"\n")
      set_property(SOURCE "${batch}" ${scope} PROPERTY COMPILE_DEFINITIONS ${definitions})
      list(APPEND sources "${batch}")
    endif()
    file(APPEND "${batch}" "#include \"${file}\"\n")
    foreach(macro IN LISTS macros BATCH_FORGET)
      file(APPEND "${batch}" "#undef ${macro}\n")
    endforeach()
    list(REMOVE_ITEM sources "${source}")
  endforeach()
  set_property(TARGET ${BATCH_TARGET} PROPERTY SOURCES ${sources})
endfunction()

cmake_language(DEFER CALL batch_sources)

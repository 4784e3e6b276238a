# Both ways in which CMake projects use HIP. SOURCES is the folder of the programs.
cmake_minimum_required(VERSION 3.21)
project(hip_project CXX)

find_package(hip REQUIRED)
add_executable(host ${SOURCES}/hip_host.cpp)
target_link_libraries(host hip::host)

enable_language(HIP)
add_executable(sine ${SOURCES}/sine.hip)

cmake_minimum_required(VERSION 3.28)
file(STRINGS VERSION version)
project(tensoryard VERSION ${version} LANGUAGES CXX)

option(TENSORYARD_WERROR "Treat warnings as errors" OFF)
option(TENSORYARD_TESTS "Build the tests and benchmarks" ON)
set(TENSORYARD_SANITIZER "" CACHE STRING "address (with undefined), thread, or fuzzer (address, for Clang)")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(engine)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(formats)
add_subdirectory(cli)
add_custom_target(programs DEPENDS tensoryard tensoryard-server)

if(TENSORYARD_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

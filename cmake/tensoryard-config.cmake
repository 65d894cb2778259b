# find_package(tensoryard) gives tensoryard::client for C++, tensoryard::c, and, where Fortran is
# enabled, tensoryard::fortran.
if(TARGET tensoryard::client)
  return()
endif()

get_filename_component(_tensoryard_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(tensoryard::c SHARED IMPORTED)
set_target_properties(tensoryard::c PROPERTIES
  IMPORTED_LOCATION "${_tensoryard_prefix}/lib/libtensoryard.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_tensoryard_prefix}/include"
  # A program that also uses the system's C++ library gets the newer one that ours needs.
  INTERFACE_LINK_OPTIONS
    "LINKER:-rpath,${_tensoryard_prefix}/lib/tensoryard/runtime;LINKER:--allow-shlib-undefined")

# Each compiler has its own format for modules, so ours is compiled with the project.
if(CMAKE_Fortran_COMPILER_LOADED)
  set(_tensoryard_modules "${CMAKE_BINARY_DIR}/tensoryard_modules")
  if(NOT TARGET tensoryard_fortran)
    add_library(tensoryard_fortran STATIC EXCLUDE_FROM_ALL "${_tensoryard_prefix}/include/tensoryard.f90")
    set_target_properties(tensoryard_fortran PROPERTIES POSITION_INDEPENDENT_CODE ON
                          Fortran_MODULE_DIRECTORY "${_tensoryard_modules}")
    target_include_directories(tensoryard_fortran INTERFACE "${_tensoryard_modules}")
    target_link_libraries(tensoryard_fortran PUBLIC tensoryard::c)
    add_library(tensoryard::fortran ALIAS tensoryard_fortran)
  endif()
endif()

add_library(tensoryard::client SHARED IMPORTED)
set_target_properties(tensoryard::client PROPERTIES
  IMPORTED_LOCATION "${_tensoryard_prefix}/lib/libtensoryard_client.so"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_tensoryard_prefix}/include;${_tensoryard_prefix}/include/tensoryard")

if(EXISTS "${_tensoryard_prefix}/lib/tensoryard")
  # The Abseil that it was built with, and a C++ library that is new enough for that.
  file(GLOB _tensoryard_libraries "${_tensoryard_prefix}/lib/tensoryard/libabsl_*"
       "${_tensoryard_prefix}/lib/tensoryard/libstdc++.so.*")
  target_include_directories(tensoryard::client INTERFACE
                             "${_tensoryard_prefix}/include/tensoryard/third_party")
  target_link_libraries(tensoryard::client INTERFACE ${_tensoryard_libraries})
elseif(CMAKE_CXX_COMPILER_LOADED)
  include(CMakeFindDependencyMacro)
  find_dependency(absl CONFIG)
  target_link_libraries(tensoryard::client INTERFACE absl::statusor absl::str_format)
endif()

# find_package(tensoryard) gives tensoryard::client.
if(TARGET tensoryard::client)
  return()
endif()

get_filename_component(_tensoryard_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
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
else()
  include(CMakeFindDependencyMacro)
  find_dependency(absl CONFIG)
  target_link_libraries(tensoryard::client INTERFACE absl::statusor absl::str_format)
endif()

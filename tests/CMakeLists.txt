set(engine_tests engine/codec_test.cc engine/compiled_kernel_test.cc engine/convert_test.cc
    engine/core_shares_test.cc engine/expression_test.cc engine/gpu_paths_test.cc
    engine/host_test.cc engine/late_error_test.cc engine/lines_test.cc engine/manipulation_test.cc
    engine/products_test.cc engine/registry_test.cc engine/residency_test.cc engine/runtime_test.cc
    engine/svd_test.cc engine/quantized_test.cc)
add_executable(engine_test ${engine_tests} support/reference.cc support/rig.cc
               support/suppressions.cc)
target_link_libraries(engine_test PRIVATE tensoryard_runtime tensoryard_cpu hwy::hwy
                      PkgConfig::compressors GTest::gtest_main)
tensoryard_compile_together(engine_test tests ${engine_tests} support/rig.cc)
target_compile_options(engine_test PRIVATE -O0)
set_source_files_properties(support/reference.cc PROPERTIES COMPILE_OPTIONS -O2)

if(CUDAToolkit_FOUND)
  # One file includes them all, so that the kernels compile as C++.
  set(everything ${CMAKE_CURRENT_BINARY_DIR}/cuda_on_host.cc)
  list(TRANSFORM TENSORYARD_CUDA_SOURCES REPLACE ".+" "#include \"\\0\"  // NOLINT\n" OUTPUT_VARIABLE lines)
  list(JOIN lines "" lines)
  file(CONFIGURE OUTPUT ${everything} CONTENT "${lines}")
  set(simulation compiler.cc cub.cc cublas.cc cufft.cc cusolver.cc cusolver_eigen.cc cusolver_svd.cc
      faults.cc runtime.cc)
  list(TRANSFORM simulation PREPEND simulated_cuda/)
  add_library(simulated_cuda OBJECT ${everything} ${simulation})
  tensoryard_compile_together(simulated_cuda simulation ${simulation})
  target_include_directories(simulated_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}
                             ${OpenBLAS_INCLUDE_DIRS})
  target_link_libraries(simulated_cuda PRIVATE tensoryard_backend)
  target_compile_options(simulated_cuda PRIVATE -O1 -ffp-contract=off)
  if(TENSORYARD_SANITIZER)
    # These three checks double the time to compile. ASan still checks each access.
    target_compile_options(simulated_cuda PRIVATE -fno-sanitize-address-use-after-scope
                           -fno-sanitize=pointer-overflow,object-size)
  endif()

  # Fused kernels are compiled as the tests run, and parsing their header would take most of that
  # time. They trap on a misaligned pack, as a GPU does.
  set(kernel_header ${CMAKE_CURRENT_BINARY_DIR}/fused_prelude.h)
  file(CONFIGURE OUTPUT ${kernel_header} CONTENT "#include \"engine/cuda/fused_kernel.h\"\n")
  set(kernel_compiler ${CMAKE_CXX_COMPILER} -std=c++20 -fPIC -ffp-contract=off -fsanitize=alignment
      -fsanitize-undefined-trap-on-error -I${PROJECT_SOURCE_DIR})
  add_custom_command(OUTPUT ${kernel_header}.gch DEPENDS ${kernel_header} DEPFILE ${kernel_header}.d
                     COMMAND ${kernel_compiler} -MD -MF ${kernel_header}.d -MT ${kernel_header}.gch
                             -x c++-header ${kernel_header} -o ${kernel_header}.gch VERBATIM)
  add_custom_target(fused_prelude DEPENDS ${kernel_header}.gch)
  add_dependencies(simulated_cuda fused_prelude)
  list(JOIN kernel_compiler "\",\"" words)
  target_compile_definitions(simulated_cuda PRIVATE TY_KERNEL_COMPILER="${words}"
                             TY_KERNEL_HEADER="${kernel_header}")
  target_link_libraries(engine_test PRIVATE simulated_cuda)
  set(simulation_tests engine/gpu_fault_test.cc engine/gpu_passes_test.cc engine/gpu_shares_test.cc
      engine/kernel_cache_test.cc)
  target_sources(engine_test PRIVATE ${simulation_tests})
  set_source_files_properties(${simulation_tests} PROPERTIES UNITY_GROUP tests)
  target_include_directories(engine_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

  # For a real daemon to load in place of the CUDA module.
  add_library(simulated_cuda_module MODULE)
  target_link_libraries(simulated_cuda_module PRIVATE simulated_cuda tensoryard_cpu)

  if(TARGET tensoryard_cuda_compiler)
    add_executable(nvrtc_test engine/nvrtc_test.cc ../engine/cuda/fused_plan.cc)
    target_link_libraries(nvrtc_test PRIVATE tensoryard_cuda_compiler GTest::gtest_main)
    target_compile_options(nvrtc_test PRIVATE -O0)
  endif()
endif()

set(client_tests client/batching_test.cc client/client_test.cc client/inference_test.cc
    client/numbers_test.cc client/programs_test.cc client/sparse_test.cc)
add_executable(client_test ${client_tests})
target_link_libraries(client_test PRIVATE tensoryard_client tensoryard_wire GTest::gtest_main)
tensoryard_compile_together(client_test client_tests ${client_tests})
target_compile_options(client_test PRIVATE -O0)

add_subdirectory(fuzz)

add_executable(appender client/appender.cc)
target_link_libraries(appender PRIVATE tensoryard_client)
target_compile_options(appender PRIVATE -O0)

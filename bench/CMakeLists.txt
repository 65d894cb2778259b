add_executable(kernel_bench kernel_bench.cc)
target_include_directories(kernel_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(kernel_bench PRIVATE tensoryard_ops tensoryard_cpu)

add_executable(wire_bench wire_bench.cc)
target_link_libraries(wire_bench PRIVATE tensoryard_client)

add_executable(append_bench append_bench.cc)
target_link_libraries(append_bench PRIVATE tensoryard_client)

add_executable(gpu_bench gpu_bench.cc)
target_link_libraries(gpu_bench PRIVATE tensoryard_client)
target_compile_options(gpu_bench PRIVATE -O1)

add_executable(machine_limits limits.cc)
tensoryard_vectorize(machine_limits limits.cc)
target_link_libraries(machine_limits PRIVATE tensoryard_cpu)

add_custom_target(benchmarks DEPENDS append_bench kernel_bench machine_limits tensoryard_c wire_bench)

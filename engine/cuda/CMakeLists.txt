set(host_sources blas.cc compiled_kernel.cc cuda_device.cc cuda_stream.cc eigen.cc event_watcher.cc
    factorizations.cc fourier.cc fourier_plans.cc fused_plan.cc handles.cc index_checks.cc indexing.cc kernel_cache.cc
    masking.cc matrix_stacks.cc reduce.cc shared_passes.cc solver.cc sort.cc staging.cc svd.cc systems.cc)
# Their results must match the CPU's, or each other's, to the bit.
set(exact_sources codecs.cu copies.cu expressions.cu generate.cu picks.cu quantized.cu reductions.cu
    scans.cu)
set(kernel_sources ${exact_sources} factors.cu packed.cu products.cu sorts.cu sparse.cu
    factor_checks.cu bins.cu correlate.cu segments.cu atomic_totals.cu direct_gemm.cu masks.cu
    householder.cu jacobi_eigen.cu jacobi_svd.cu partition.cu tiny_systems.cu)

# The tests compile the same files against a simulation of CUDA.
list(TRANSFORM host_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(TENSORYARD_CUDA_SOURCES ${host_sources} ${kernel_sources} CACHE INTERNAL "")
if(TENSORYARD_SANITIZER)
  return()
endif()

# What NVRTC reads, as initializers of {name, text}.
set(embedded "")
foreach(name backend/complex_math.h backend/exact_math.h backend/kernel_args.h
        backend/powers_of_two.h backend/reducers.h
        backend/scalar_functions.h backend/scalar_functions.inc
        backend/scalar_math.h backend/scalar_rules.h backend/walk.h
        core/dtype.h core/element.h core/element_cast.h core/narrow_float.h core/portability.h
        core/sizes.h cuda/block.h cuda/divisor.h cuda/fused_args.h cuda/fused_kernel.h
        cuda/locator.h cuda/pack.h cuda/reduction_kernel.h cuda/standard_library.cuh)
  set(path ${PROJECT_SOURCE_DIR}/engine/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(APPEND embedded "{\"engine/${name}\", R\"header(${text})header\"},\n")
endforeach()
foreach(name array cmath cstddef cstdint cstring limits
        optional span string_view type_traits)
  string(APPEND embedded "{\"${name}\", \"\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded_headers.inc CONTENT "@embedded@" @ONLY)

add_library(tensoryard_cuda_compiler STATIC compiler.cc)
target_include_directories(tensoryard_cuda_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensoryard_cuda_compiler PUBLIC tensoryard_backend CUDA::nvrtc)

add_library(tensoryard_cuda MODULE ${host_sources} ${kernel_sources} cub_calls.cu cufft_library.cc)
tensoryard_compile_together(tensoryard_cuda cuda ${host_sources} cufft_library.cc)
set_target_properties(tensoryard_cuda PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden
                      CUDA_RUNTIME_LIBRARY Static)
target_link_libraries(tensoryard_cuda PRIVATE tensoryard_cuda_compiler CUDA::cublas CUDA::cusolver)
target_link_options(tensoryard_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
# The machine code for four kinds of GPU would otherwise be most of the module.
target_compile_options(tensoryard_cuda PRIVATE
                       "$<$<COMPILE_LANGUAGE:CUDA>:--compress-mode=size;-Xfatbin=-compress-all>")
if(TENSORYARD_WERROR)
  target_compile_options(tensoryard_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
set_source_files_properties(${exact_sources} PROPERTIES COMPILE_OPTIONS --fmad=false)

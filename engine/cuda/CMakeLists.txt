set(host_sources blas.cc cuda_device.cc cuda_stream.cc event_watcher.cc factorizations.cc
    handles.cc solver.cc staging.cc svd.cc)
set(kernel_sources codecs.cu copies.cu expressions.cu factors.cu products.cu)

# The tests compile the same files against a simulation of CUDA.
list(TRANSFORM host_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(TENSORYARD_CUDA_SOURCES ${host_sources} ${kernel_sources} CACHE INTERNAL "")
if(TENSORYARD_SANITIZER)
  return()
endif()

add_library(tensoryard_cuda MODULE ${host_sources} ${kernel_sources})
tensoryard_compile_together(tensoryard_cuda cuda ${host_sources})
set_target_properties(tensoryard_cuda PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden
                      CUDA_RUNTIME_LIBRARY Static)
target_link_libraries(tensoryard_cuda PRIVATE tensoryard_backend CUDA::cublas CUDA::cusolver)
target_link_options(tensoryard_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
if(TENSORYARD_WERROR)
  target_compile_options(tensoryard_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
# Codecs and elementwise results must match the CPU's to the bit.
set_source_files_properties(codecs.cu copies.cu expressions.cu PROPERTIES COMPILE_OPTIONS --fmad=false)

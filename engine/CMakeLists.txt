# Each folder depends only on those above it.

tensoryard_library(core IN core TOGETHER attributes.cc byte_units.cc dtype.cc host_array.cc shape.cc
                   status.cc suggestion.cc)
target_link_libraries(tensoryard_core PUBLIC absl::inlined_vector absl::statusor absl::str_format
                      absl::strings)

tensoryard_library(backend IN backend TOGETHER device.cc module.cc)
target_link_libraries(tensoryard_backend PUBLIC tensoryard_core Threads::Threads ${CMAKE_DL_LIBS})

tensoryard_library(memory IN memory TOGETHER buffer.cc executor.cc gather.cc host_pool.cc
                   residency.cc streams.cc tensor.cc)
target_link_libraries(tensoryard_memory PUBLIC tensoryard_backend)

tensoryard_library(cpu IN cpu
  TOGETHER bidiagonal_svd.cc blas_threads.cc copy.cc cpu_device.cc cpu_stream.cc gemm.cc gemv.cc host_limits.cc
           integer_gemm.cc qr.cc svd.cc team.cc triangular.cc
  VECTORIZED binary.cc converter.cc magnitudes.cc product_tiles.cc quantize.cc row_copy.cc
             threshold.cc)
target_include_directories(tensoryard_cpu SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(tensoryard_cpu PUBLIC tensoryard_memory
                      PRIVATE ${OpenBLAS_LIBRARIES} ${OpenMP_CXX_LIBRARIES})

tensoryard_library(codec IN codec
  TOGETHER blob.cc codec.cc compressor.cc lossless.cc pieces.cc quantized.cc selection.cc
           threshold.cc zfp_codec.cc
  VECTORIZED byte_planes.cc index_list.cc)
target_link_libraries(tensoryard_codec PUBLIC tensoryard_memory
                      PRIVATE PkgConfig::compressors ${ZFP_LIBRARY})

tensoryard_library(ops IN ops TOGETHER blas_layout.cc compression.cc elementwise.cc factorizations.cc
                   manipulation.cc matrices.cc multiply.cc products.cc registry.cc settings.cc svd.cc
                   tall_qr.cc truncated_svd.cc)
target_link_libraries(tensoryard_ops PUBLIC tensoryard_codec)

tensoryard_library(store IN store TOGETHER catalogue.cc change.cc chunk_file.cc contents.cc
                   data_directory.cc database.cc edit.cc name_locks.cc name_store.cc)
target_link_libraries(tensoryard_store PUBLIC tensoryard_memory PRIVATE PkgConfig::storage)

tensoryard_library(runtime IN runtime TOGETHER engine.cc finite_check.cc handle_table.cc name_steps.cc
                   op_step.cc profile.cc scheduler.cc session.cc step_queue.cc upload.cc)
target_link_libraries(tensoryard_runtime PUBLIC tensoryard_ops tensoryard_store absl::flat_hash_map)

if(CUDAToolkit_FOUND)
  add_subdirectory(cuda)
endif()

# Each folder depends only on those above it.

tensoryard_library(core IN core TOGETHER assertion.cc attributes.cc byte_units.cc dtype.cc host_array.cc marks.cc
                   shape.cc sparse_layout.cc status.cc suggestion.cc)
target_link_libraries(tensoryard_core PUBLIC absl::inlined_vector absl::statusor absl::str_format
                      absl::strings)

tensoryard_library(backend IN backend TOGETHER device.cc module.cc scalar_rules.cc thresholds.cc)
target_link_libraries(tensoryard_backend PUBLIC tensoryard_core Threads::Threads ${CMAKE_DL_LIBS})

tensoryard_library(memory IN memory TOGETHER arena.cc axis_order.cc buffer.cc doubts.cc evaluation.cc executor.cc
                   expression.cc gather.cc host_pool.cc paged_passes.cc paging.cc reduction.cc
                   residency.cc slices.cc streams.cc tensor.cc)
target_link_libraries(tensoryard_memory PUBLIC tensoryard_backend)

set(array_kernels argsort.cc bins.cc fourier.cc fourier_plan.cc pick.cc search.cc
    scatter_add.cc scattered_extremes.cc segments.cc select.cc sort.cc sparse.cc)
tensoryard_library(cpu IN cpu
  TOGETHER ${array_kernels} banded_gemm.cc bfloat16_gemm.cc bidiagonal_svd.cc blas_kernels.cc
           blas_threads.cc cholesky.cc copy.cc cpu_device.cc cpu_stream.cc crosswise.cc eigen.cc elementwise.cc
           evaluator.cc gemm.cc gemv.cc host_limits.cc integer_gemm.cc narrow_gemm.cc
           partial_totals.cc prefetch.cc qr.cc reduce.cc scan.cc shared_passes.cc shortcuts.cc
           solve.cc svd.cc team.cc transposed_band.cc
  VECTORIZED bfloat16_tiles.cc bidiagonal_pass.cc bool_loops.cc complex_loops.cc converter.cc
             correlate.cc direct_gemm.cc first_few.cc fourier_loops.cc generate.cc jacobi_svd.cc
             magnitudes.cc mask_loops.cc narrow_loops.cc narrow_sums.cc one_divisor.cc packed.cc
             pivoting.cc plain_loops.cc product_tiles.cc quantize.cc quantized_matrix.cc
             real_loops.cc reduce_loops.cc row_copy.cc scalar_loops.cc scan_loops.cc short_ranking.cc
             threshold.cc tiny_matrices.cc)
if(TENSORYARD_SANITIZER)
  target_compile_options(tensoryard_cpu PRIVATE -O1)
else()
  # These are hundreds of loops, whose unrolled and shorter copies would take long to compile.
  set_property(SOURCE cpu/plain_loops.cc APPEND PROPERTY COMPILE_OPTIONS -O1)
  set_property(SOURCE cpu/scalar_loops.cc APPEND PROPERTY COMPILE_OPTIONS -O2
               "$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;--param=vect-partial-vector-usage=1>")
  set_property(SOURCE cpu/reduce_loops.cc APPEND PROPERTY COMPILE_OPTIONS
               $<$<CXX_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>)
endif()
# Two units compile side by side.
list(TRANSFORM array_kernels PREPEND cpu/)
tensoryard_compile_together(tensoryard_cpu array_kernels ${array_kernels})
target_compile_options(tensoryard_cpu PRIVATE -ffp-contract=off -ftree-vectorize)
target_include_directories(tensoryard_cpu SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(tensoryard_cpu PUBLIC tensoryard_memory
                      PRIVATE ${OpenBLAS_LIBRARIES} ${OpenMP_CXX_LIBRARIES} ${SLEEF_LIBRARY} hwy::hwy_contrib)

tensoryard_library(codec IN codec
  TOGETHER blob.cc codec.cc compressor.cc lossless.cc pieces.cc quantized.cc selection.cc
           threshold.cc zfp_codec.cc
  VECTORIZED byte_planes.cc index_list.cc)
target_link_libraries(tensoryard_codec PUBLIC tensoryard_memory
                      PRIVATE PkgConfig::compressors ${ZFP_LIBRARY})

tensoryard_library(ops IN ops
  TOGETHER blas_layout.cc broadcast_stacks.cc compression.cc composer.cc elementwise.cc
           factorizations.cc indexing.cc joining.cc lines.cc manipulation.cc matrices.cc
           multiply.cc products.cc paged_products.cc paged_svd.cc parts.cc reductions.cc registry.cc
           settings.cc slicing.cc strided.cc svd.cc tall_qr.cc truncated_svd.cc)
# These only choose and call other ops or a kernel, and optimizing them fully would take long.
set(compositions arrangement.cc blas.cc creation.cc decompositions.cc eigenvalues.cc fourier.cc
    linear_algebra.cc norms.cc random.cc searching.cc sets.cc sorting.cc statistics.cc
    systems.cc quantized.cc bins.cc correlation.cc softmax.cc lanczos.cc sparse_matrices.cc
    sparse_operands.cc sparse_packing.cc sparse_svd.cc sparse_vectors.cc masking.cc
    reinterpreting.cc rolling.cc scattered_totals.cc segments.cc)
list(TRANSFORM compositions PREPEND ops/)
add_library(tensoryard_compositions OBJECT ${compositions})
tensoryard_compile_together(tensoryard_compositions compositions ${compositions})
target_link_libraries(tensoryard_compositions PRIVATE tensoryard_memory)
if(NOT TENSORYARD_SANITIZER)
  target_compile_options(tensoryard_compositions PRIVATE -O1)
endif()
target_sources(tensoryard_ops PRIVATE $<TARGET_OBJECTS:tensoryard_compositions>)
target_link_libraries(tensoryard_ops PUBLIC tensoryard_codec)

tensoryard_library(store IN store
  TOGETHER accumulation.cc catalogue.cc catalogue_schema.cc change.cc chunk_file.cc chunk_writer.cc
           compaction.cc contents.cc data_directory.cc database.cc disk_quota.cc disk_reserve.cc
           disk_rows.cc edit.cc marked_names.cc memory_rows.cc mirror.cc
           name_locks.cc name_store.cc patches.cc row_choice.cc shares.cc stored.cc upkeep.cc
           visible_names.cc)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(tensoryard_store PRIVATE store/avx2_hash.cc)
  set_source_files_properties(store/avx2_hash.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-O3")
endif()
target_link_libraries(tensoryard_store PUBLIC tensoryard_memory PRIVATE PkgConfig::storage)

tensoryard_library(program IN program TOGETHER chains.cc executable.cc plan.cc slots.cc)
target_link_libraries(tensoryard_program PUBLIC tensoryard_ops absl::flat_hash_map)

tensoryard_library(runtime IN runtime TOGETHER accelerator_shares.cc core_shares.cc engine.cc
                   finite_check.cc fusion.cc handle_table.cc
                   interpreter.cc name_steps.cc op_runner.cc op_step.cc profile.cc program_step.cc
                   scheduler.cc session.cc step_queue.cc upload.cc)
target_link_libraries(tensoryard_runtime PUBLIC tensoryard_program tensoryard_store)

if(CUDAToolkit_FOUND)
  add_subdirectory(cuda)
endif()

# Compiles the given sources as one unit. Parsing the headers of Abseil, gRPC or GoogleTest takes
# far longer than the code that uses them. File-local names must differ within a group.
function(tensoryard_compile_together target group)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TENSORYARD_UNITY} UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

# For sources with Highway loops. Each loop is compiled for AVX-512, AVX2 and portable C++ (on Arm,
# NEON), and chosen at run time. Without contraction, all of them and the GPU round alike.
function(tensoryard_vectorize target)
  set(options -ffp-contract=off -fno-trapping-math -fno-math-errno)
  set(unused HWY_SSE2 HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2
             HWY_ALL_SVE HWY_NEON_BF16 HWY_NEON_WITHOUT_AES)
  if(TENSORYARD_SANITIZER)
    # In unrolled loops these four checks treble the time to compile. ASan still checks each access.
    list(APPEND options -O1 -fno-sanitize-address-use-after-scope
         -fno-sanitize=pointer-overflow,object-size,alignment)
    list(APPEND unused HWY_AVX3)
    if(TENSORYARD_SANITIZER STREQUAL thread)
      list(APPEND unused HWY_AVX2)
    endif()
  else()
    list(APPEND options -O3)
  endif()
  list(JOIN unused "|" unused)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${options}")
  target_compile_definitions(${target} PRIVATE "HWY_DISABLED_TARGETS=(${unused})" HWY_BROKEN_EMU128=0)
  target_link_libraries(${target} PRIVATE hwy::hwy)
endfunction()

# tensoryard_library(NAME [IN folder] TOGETHER sources... [VECTORIZED sources...])
function(tensoryard_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" IN "TOGETHER;VECTORIZED")
  if(arg_IN)
    list(TRANSFORM arg_TOGETHER PREPEND ${arg_IN}/)
    list(TRANSFORM arg_VECTORIZED PREPEND ${arg_IN}/)
  endif()
  add_library(tensoryard_${name} STATIC ${arg_TOGETHER} ${arg_VECTORIZED})
  tensoryard_compile_together(tensoryard_${name} ${name} ${arg_TOGETHER})
  if(arg_VECTORIZED)
    tensoryard_vectorize(tensoryard_${name} ${arg_VECTORIZED})
  endif()
endfunction()

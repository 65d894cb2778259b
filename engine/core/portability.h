#pragma once

// Marks arithmetic that is written once and compiled into both CPU loops and CUDA kernels.
#ifdef __CUDACC__
#define TY_HOST_DEVICE __host__ __device__ __forceinline__
// Like TY_HOST_DEVICE, for a function that is too long to be inlined into each caller.
#define TY_OUT_OF_LINE __host__ __device__ __noinline__ inline
// Marks a template that host code may also instantiate with a host-only argument.
#define TY_EITHER_SIDE _Pragma("nv_exec_check_disable")
// Marks a loop that must be unrolled so that its index becomes a constant.
#define TY_UNROLL _Pragma("unroll")
#define TY_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define TY_HOST_DEVICE [[gnu::always_inline]] inline
#define TY_OUT_OF_LINE inline
#define TY_EITHER_SIDE
#define TY_UNROLL
#define TY_DO_NOT_UNROLL
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "tensors go to the wire and into blobs as they lie in memory");

// Quantized matrices. Their blocks and their values have the same bits as on the CPU.

#include "engine/backend/quantized_blocks.h"
#include "engine/cuda/launch.h"
#include "engine/cuda/quantized_kernels.h"

namespace tensoryard::cuda {
namespace {

// A thread writes one of the matrix's blocks.
struct QuantizeRowsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t block) const {
    const GroupPlace place(matrix, layout, block);
    const float* group = values + place.first;
    float low = group[0];
    float high = low;
    for (std::int64_t i = 1; i < place.count; ++i) {
      low = fminf(low, group[i]);
      high = fmaxf(high, group[i]);
    }
    WriteBlock(group, place.count, low, high, matrix.bits, layout.codes,
               matrix.blocks + (block * layout.bytes));
  }

  QuantizedMatrix matrix;
  BlockLayout layout;
  const float* values;
};

struct DequantizeRowsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t column = i % matrix.columns;
    const std::int64_t block = (i / matrix.columns * layout.groups) + (column / matrix.group);
    values[i] =
        DecodedValue(matrix.blocks + (block * layout.bytes), matrix.bits, column % matrix.group);
  }

  QuantizedMatrix matrix;
  BlockLayout layout;
  float* values;
};

// A warp gives one result, and its threads take the row's runs of codes in turn. Neighbouring warps
// take the same row for other vectors, so that they find it in the cache.
template <typename T, int kBits>
struct QuantizedProductKernel {
  static constexpr int kWarpBits = 5;
  static constexpr int kWarp = 1 << kWarpBits;
  static constexpr int kResults = kBlockThreads / kWarp;

  struct Shared {
    double totals[kBlockThreads];
  };

  TY_HOST_DEVICE double TotalOfLane(std::int64_t row, std::int64_t vector, int lane) const {
    const std::int64_t runs_per_block = layout.codes / kRunCodes;
    const std::int64_t runs = layout.groups * runs_per_block;
    const T* x = static_cast<const T*>(args.x) + (vector * runs * kRunCodes);
    double total = 0;
    for (std::int64_t run = lane; run < runs; run += kWarp) {
      const std::byte* block =
          args.a.blocks + (((row * layout.groups) + (run / runs_per_block)) * layout.bytes);
      const std::int64_t first = run % runs_per_block * kRunCodes;
      T sum = 0;
      TY_UNROLL
      for (int j = 0; j < kRunCodes; ++j)
        sum += DecodedValue(block, kBits, first + j) * x[(run * kRunCodes) + j];
      total += sum;
    }
    return total;
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    EachThread([&](int thread) {
      const std::int64_t result = (block * kResults) + (thread / kWarp);
      const std::int64_t row = result / args.count;
      shared.totals[thread] =
          row < args.a.rows ? TotalOfLane(row, result % args.count, thread % kWarp) : 0;
    });
    MergeAcross(shared.totals, kWarpBits, 1, [](double a, double b) { return a + b; });
    LastPhase([&](int thread) {
      const std::int64_t result = (block * kResults) + (thread / kWarp);
      const std::int64_t row = result / args.count;
      if (thread % kWarp != 0 || row >= args.a.rows) return;
      static_cast<T*>(args.out)[(result % args.count * args.a.rows) + row] =
          static_cast<T>(shared.totals[thread]);
    });
  }

  QuantizedProductArgs args;
  BlockLayout layout;
};

template <typename T, int kBits>
cudaError_t LaunchProductOfCodes(cudaStream_t stream, const QuantizedProductArgs& args) {
  using Kernel = QuantizedProductKernel<T, kBits>;
  return LaunchBlocks(stream, CeilDiv(args.a.rows * args.count, Kernel::kResults),
                      Kernel{args, BlockLayout(args.a)});
}

}  // namespace

cudaError_t LaunchQuantizeRows(cudaStream_t stream, const QuantizedMatrix& matrix,
                               const float* values) {
  const BlockLayout layout(matrix);
  return Launch(stream, matrix.rows * layout.groups, QuantizeRowsKernel{matrix, layout, values});
}

cudaError_t LaunchDequantizeRows(cudaStream_t stream, const QuantizedMatrix& matrix,
                                 float* values) {
  return Launch(stream, matrix.rows * matrix.columns,
                DequantizeRowsKernel{matrix, BlockLayout(matrix), values});
}

cudaError_t LaunchQuantizedProduct(cudaStream_t stream, const QuantizedProductArgs& args) {
  if (args.dtype == DType::kFloat64) {
    return args.a.bits == 8 ? LaunchProductOfCodes<double, 8>(stream, args)
                            : LaunchProductOfCodes<double, 4>(stream, args);
  }
  return args.a.bits == 8 ? LaunchProductOfCodes<float, 8>(stream, args)
                          : LaunchProductOfCodes<float, 4>(stream, args);
}

}  // namespace tensoryard::cuda

#include <algorithm>
#include <type_traits>

#include "engine/backend/gemv_epilogue.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// Cast<float>, but by the GPU's own instruction, which does not keep the bits of a NaN.
template <typename T>
TY_HOST_DEVICE float Widened(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, Float16>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
  } else
#endif
    return Cast<float>(value);
}

// Reads an array of a known type, or with `Stored = void`, of any dtype.
template <typename Sum, typename Stored>
struct Source {
  TY_HOST_DEVICE Sum operator[](std::int64_t i) const {
    if constexpr (!std::is_void_v<Stored>) {
      return Cast<Sum>(static_cast<const Stored*>(data)[i]);
    } else if constexpr (std::is_integral_v<Sum>) {
      return static_cast<Sum>(LoadAs<std::int64_t>(dtype, data, i));
    } else {
      return LoadAs<Sum>(dtype, data, i);
    }
  }

  const void* data;
  DType dtype;
};

// out[o] = sum over k of a[o * output_stride + k * depth_stride] * x[k]
struct Product {
  std::int64_t outputs;
  std::int64_t depth;
  std::int64_t output_stride;
  std::int64_t depth_stride;
};

// Each sum is shared by `ways` threads, which take every `ways`th term. Neighbouring threads read
// neighbouring elements.
template <typename Sum, typename Matrix, typename Vector>
struct PartialSumsKernel {
  // Sums of short runs are added up apart from them, so that small terms are not lost.
  static constexpr std::int64_t kRun = 256;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const bool along = product.depth_stride == 1;
    const std::int64_t output = along ? i / ways : i % product.outputs;
    const std::int64_t way = along ? i % ways : i / product.outputs;
    Sum total{};
    for (std::int64_t first = way; first < product.depth; first += kRun * ways) {
      const std::int64_t end =
          first + (kRun * ways) < product.depth ? first + (kRun * ways) : product.depth;
      Sum run{};
      for (std::int64_t k = first; k < end; k += ways) {
        run = run + (a[(output * product.output_stride) + (k * product.depth_stride)] * x[k]);
      }
      total = total + run;
    }
    if (ways == 1) return epilogue.Store(total, y + output);
    partials[(way * product.outputs) + output] = total;
  }

  Product product;
  std::int64_t ways;
  Matrix a;
  Vector x;
  Sum* partials;
  Sum* y;
  GemvEpilogue<Sum> epilogue;
};

// A thread of the two kernels below loads this many elements of the matrix at a time. Narrower
// loads could not keep the memory busy.
constexpr int kPackedTerms = 8;

// The same sums, along dense lines. The terms before a line's first aligned pack, and after its
// last, are taken one by one.
template <typename Stored, typename VectorElement>
struct PackedSumsKernel {
  using MatrixPack = Pack<Stored, kPackedTerms>;
  using VectorPack = Pack<VectorElement, kPackedTerms>;

  template <bool kVectorIsAligned>
  TY_HOST_DEVICE float SumOfPacks(const MatrixPack* line, const VectorElement* vector,
                                  std::int64_t way, std::int64_t packs) const {
    constexpr std::int64_t kRun = 32;
    const auto add_products = [&](MatrixPack left, std::int64_t k, float& sum) {
      VectorPack right;
      if constexpr (kVectorIsAligned) {
        right = reinterpret_cast<const VectorPack*>(vector)[k];
      } else {
        for (int t = 0; t < kPackedTerms; ++t) right.elements[t] = vector[(k * kPackedTerms) + t];
      }
      for (int t = 0; t < kPackedTerms; ++t)
        sum += Widened(left.elements[t]) * Widened(right.elements[t]);
    };
    float total = 0;
    for (std::int64_t k = way; k < packs;) {
      const std::int64_t end = Least(k + (kRun * ways), packs);
      float run = 0;
      // Several loads at once, to cover the memory's latency.
      TY_DO_NOT_UNROLL
      for (; k + (3 * ways) < end; k += 4 * ways) {
        const MatrixPack left[] = {line[k], line[k + ways], line[k + (2 * ways)],
                                   line[k + (3 * ways)]};
        TY_UNROLL
        for (int p = 0; p < 4; ++p) add_products(left[p], k + (p * ways), run);
      }
      TY_DO_NOT_UNROLL
      for (; k < end; k += ways) add_products(line[k], k, run);
      total += run;
    }
    return total;
  }

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t output = i / ways;
    const std::int64_t way = i % ways;
    const Stored* line = a + (output * product.output_stride);
    const auto to_alignment = (0 - reinterpret_cast<std::uintptr_t>(line)) % alignof(MatrixPack);
    const auto head = Least<std::int64_t>(to_alignment / sizeof(Stored), product.depth);
    const std::int64_t packs = (product.depth - head) / kPackedTerms;
    const auto* packed = reinterpret_cast<const MatrixPack*>(line + head);
    float total = reinterpret_cast<std::uintptr_t>(x + head) % alignof(VectorPack) == 0
                      ? SumOfPacks<true>(packed, x + head, way, packs)
                      : SumOfPacks<false>(packed, x + head, way, packs);
    TY_DO_NOT_UNROLL
    for (std::int64_t k = way; k < product.depth - (packs * kPackedTerms); k += ways) {
      const std::int64_t at = k < head ? k : k + (packs * kPackedTerms);
      total += Widened(line[at]) * Widened(x[at]);
    }
    partials[(way * product.outputs) + output] = total;
  }

  Product product;
  std::int64_t ways;
  const Stored* a;
  const VectorElement* x;
  float* partials;
};

// The same sums, across aligned lines. Each thread works on a pack of neighbouring outputs.
template <typename Stored, typename VectorElement>
struct PackedColumnsKernel {
  using MatrixPack = Pack<Stored, kPackedTerms>;
  using Sums = Pack<float, kPackedTerms>;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    constexpr std::int64_t kRun = 256;
    const std::int64_t packs = product.outputs / kPackedTerms;
    const std::int64_t step = product.depth_stride / kPackedTerms;
    const MatrixPack* column = reinterpret_cast<const MatrixPack*>(a) + (i % packs);
    Sums total = {};
    for (std::int64_t k = i / packs; k < product.depth;) {
      Sums run = {};
      for (const std::int64_t end = Least(k + (kRun * ways), product.depth); k < end; k += ways) {
        const MatrixPack left = column[k * step];
        for (int t = 0; t < kPackedTerms; ++t)
          run.elements[t] += Widened(left.elements[t]) * Widened(x[k]);
      }
      for (int t = 0; t < kPackedTerms; ++t) total.elements[t] += run.elements[t];
    }
    reinterpret_cast<Sums*>(partials)[i] = total;
  }

  Product product;
  std::int64_t ways;
  const Stored* a;
  const VectorElement* x;
  float* partials;
};

template <typename Sum, typename Stored>
bool HasPackedColumns(const Product& product, const Source<Sum, Stored>& a) {
  return !std::is_void_v<Stored> && product.depth_stride != 1 &&
         (product.outputs | product.depth_stride) % kPackedTerms == 0 &&
         IsAlignedFor<Pack<float, 4>>(a.data);
}

template <typename Sum, typename Stored, typename VectorElement>
cudaError_t LaunchPartialSums(
    cudaStream_t stream,
    const PartialSumsKernel<Sum, Source<Sum, Stored>, Source<Sum, VectorElement>>& plain) {
  const std::int64_t threads = plain.product.outputs * plain.ways;
  if constexpr (!std::is_void_v<Stored>) {
    const auto* a = static_cast<const Stored*>(plain.a.data);
    const auto* x = static_cast<const VectorElement*>(plain.x.data);
    if (plain.ways > 1 && plain.product.depth_stride == 1) {
      return Launch(
          stream, threads,
          PackedSumsKernel<Stored, VectorElement>{plain.product, plain.ways, a, x, plain.partials});
    }
    if (plain.ways > 1 && HasPackedColumns(plain.product, plain.a)) {
      return Launch(stream, threads / kPackedTerms,
                    PackedColumnsKernel<Stored, VectorElement>{plain.product, plain.ways, a, x,
                                                               plain.partials});
    }
  }
  return Launch(stream, threads, plain);
}

constexpr std::int64_t kFanIn = 32;

// Folds `ways` partial sums of each output into the first `folded` of them, or into y.
template <typename Sum>
struct FoldKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    Sum total{};
    for (std::int64_t at = i; at < ways * outputs; at += folded * outputs)
      total = total + partials[at];
    if (folded == 1) return epilogue.Store(total, y + i);
    partials[i] = total;
  }

  std::int64_t outputs;
  std::int64_t ways;
  std::int64_t folded;
  Sum* partials;
  Sum* y;
  GemvEpilogue<Sum> epilogue;
};

template <typename Sum, typename Matrix, typename Vector>
cudaError_t LaunchProduct(cudaStream_t stream, const Product& product, Matrix a, Vector x,
                          const GemvEpilogue<Sum>& epilogue, void* out, void* scratch) {
  // A warp should span a line, and there should be enough threads for the whole GPU.
  const std::int64_t most_partials = kMostProductScratchBytes / std::int64_t{sizeof(Sum)};
  const bool packs_outputs = HasPackedColumns(product, a);
  const std::int64_t fewest_ways = product.depth_stride == 1 ? 32 : packs_outputs ? 2 : 1;
  const std::int64_t sums = kResidentThreads * (packs_outputs ? kPackedTerms : 1);
  const std::int64_t ways =
      std::min(std::max(sums / product.outputs / 32 * 32, fewest_ways), CeilDiv(product.depth, 8));
  const std::int64_t batch = ways == 1 ? product.outputs : most_partials / ways;
  auto* partials = static_cast<Sum*>(scratch);
  cudaError_t error = cudaSuccess;
  for (std::int64_t first = 0; first < product.outputs && error == cudaSuccess; first += batch) {
    Product part = product;
    part.outputs = std::min(batch, product.outputs - first);
    Matrix lines = a;
    lines.data =
        static_cast<const char*>(a.data) + (first * product.output_stride * ItemSize(a.dtype));
    Sum* y = static_cast<Sum*>(out) + first;
    error = LaunchPartialSums(stream, PartialSumsKernel<Sum, Matrix, Vector>{
                                          part, ways, lines, x, partials, y, epilogue});
    for (std::int64_t left = ways; left > 1 && error == cudaSuccess; left = CeilDiv(left, kFanIn)) {
      const std::int64_t folded = CeilDiv(left, kFanIn);
      error = Launch(stream, folded * part.outputs,
                     FoldKernel<Sum>{part.outputs, left, folded, partials, y, epilogue});
    }
  }
  return error;
}

// Calls `visit(Sum{}, Source{})`, with a source of its own type for float32 and the 16-bit floats.
template <typename Visitor>
cudaError_t VisitSource(DType accumulator, DType dtype, Visitor visit) {
  if (accumulator == DType::kFloat32 && dtype == DType::kFloat32) {
    return visit(float{}, Source<float, float>{nullptr, dtype});
  }
  if (accumulator == DType::kFloat32 && dtype == DType::kFloat16) {
    return visit(float{}, Source<float, Float16>{nullptr, dtype});
  }
  if (accumulator == DType::kFloat32 && dtype == DType::kBFloat16) {
    return visit(float{}, Source<float, BFloat16>{nullptr, dtype});
  }
  return VisitAccumulator(accumulator, [&]<typename Sum>(Sum) {
    return visit(Sum{}, Source<Sum, void>{nullptr, dtype});
  });
}

struct IntegerGemmKernel {
  TY_HOST_DEVICE static std::uint64_t At(const GemmOperand& operand, std::int64_t index,
                                         std::int64_t row, std::int64_t column) {
    return static_cast<const std::uint64_t*>(operand.data)[operand.Offset(index, row, column)];
  }

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t row = i % args.m;
    const std::int64_t column = i / args.m % args.n;
    const std::int64_t index = i / args.m / args.n;
    std::uint64_t sum = 0;
    for (std::int64_t k = 0; k < args.k; ++k)
      sum += At(args.a, index, row, k) * At(args.b, index, k, column);
    static_cast<std::uint64_t*>(args.c)[i] = sum;
  }

  GemmArgs args;
};

}  // namespace

cudaError_t LaunchDot(cudaStream_t stream, const DotArgs& args, void* scratch) {
  return VisitSource(args.accumulator, args.input_dtype, [&]<typename Sum, typename In>(Sum, In) {
    return LaunchProduct<Sum>(
        stream, {.outputs = 1, .depth = args.count, .output_stride = 0, .depth_stride = 1},
        In{args.x, args.input_dtype}, In{args.y, args.input_dtype},
        GemvEpilogue<Sum>({1, 0}, {0, 0}), args.out, scratch);
  });
}

cudaError_t LaunchGemv(cudaStream_t stream, const GemvArgs& args, void* scratch) {
  const Product product = args.transpose ? Product{args.columns, args.rows, args.lda, 1}
                                         : Product{args.rows, args.columns, 1, args.lda};
  return VisitSource(args.accumulator, args.matrix_dtype, [&]<typename Sum, typename In>(Sum, In) {
    return LaunchProduct<Sum>(stream, product, In{args.a, args.matrix_dtype},
                              Source<Sum, Sum>{args.x, args.accumulator},
                              GemvEpilogue<Sum>(args.alpha, args.beta), args.y, scratch);
  });
}

cudaError_t LaunchIntegerGemm(cudaStream_t stream, const GemmArgs& args) {
  return Launch(stream, args.batch * args.m * args.n, IntegerGemmKernel{args});
}

}  // namespace tensoryard::cuda

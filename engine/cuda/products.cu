#include <algorithm>
#include <bit>
#include <type_traits>

#include "engine/backend/gemv_epilogue.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// Cast<Sum>, but by the GPU's own instruction, which does not keep the bits of a NaN.
template <typename Sum, typename T>
TY_HOST_DEVICE Sum Widened(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, Float16>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
  } else
#endif
    return Cast<Sum>(value);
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
  DType accumulator;
  DType matrix_dtype;
  const void* a;
  std::int64_t outputs;
  std::int64_t depth;
  std::int64_t output_stride;
  std::int64_t depth_stride;
};

Product ProductOf(const DotArgs& args) {
  return {args.accumulator, args.input_dtype, args.x, 1, args.count, 0, 1};
}

Product ProductOf(const GemvArgs& args) {
  if (args.transpose)
    return {args.accumulator, args.matrix_dtype, args.a, args.columns, args.rows, args.lda, 1};
  return {args.accumulator, args.matrix_dtype, args.a, args.rows, args.columns, 1, args.lda};
}

// Calls `visit(Sum{}, Source{})`, with a source of its own type for the usual real floats.
template <typename Visitor>
auto VisitSource(const Product& product, Visitor visit) {
  const DType dtype = product.matrix_dtype;
  if (product.accumulator == DType::kFloat32) {
    if (dtype == DType::kFloat32) return visit(float{}, Source<float, float>{product.a, dtype});
    if (dtype == DType::kFloat16) return visit(float{}, Source<float, Float16>{product.a, dtype});
    if (dtype == DType::kBFloat16) return visit(float{}, Source<float, BFloat16>{product.a, dtype});
  }
  if (product.accumulator == DType::kFloat64 && dtype == DType::kFloat64)
    return visit(double{}, Source<double, double>{product.a, dtype});
  return VisitAccumulator(product.accumulator, [&]<typename Sum>(Sum) {
    return visit(Sum{}, Source<Sum, void>{product.a, dtype});
  });
}

constexpr int kWarp = 32;
// A thread of a packed kernel loads this many elements of the matrix at a time. Narrower loads
// could not keep the memory busy.
constexpr int kPackedTerms = 8;

// How threads divide a product. That fixes the order of its additions, so it must not depend on
// the vectors or on their number.
struct Division {
  enum class Kernel : std::uint8_t { kPlain, kPackedLines, kPackedColumns };

  explicit Division(const Product& product) {
    const bool is_typed =
        VisitSource(product, []<typename Sum, typename Stored>(Sum, Source<Sum, Stored>) {
          return !std::is_void_v<Stored>;
        });
    const bool is_along = product.depth_stride == 1;
    const bool has_aligned_lines = (product.outputs | product.depth_stride) % kPackedTerms == 0 &&
                                   IsAlignedFor<Pack<float, 4>>(product.a);
    if (is_typed && product.depth > kPackedTerms && (is_along || has_aligned_lines))
      kernel = is_along ? Kernel::kPackedLines : Kernel::kPackedColumns;

    // A warp should span a line, and there should be enough threads for the whole GPU.
    const bool packs_outputs = kernel == Kernel::kPackedColumns;
    const std::int64_t enough =
        kResidentThreads * (packs_outputs ? kPackedTerms : 1) / product.outputs;
    ways = is_along ? std::max<std::int64_t>(enough / kWarp, 1) * kWarp
                    : std::max<std::int64_t>(enough, packs_outputs ? 2 : 1);
    ways = std::min(ways, CeilDiv(product.depth, kPackedTerms));
    if (kernel == Kernel::kPackedLines) {
      // Each thread should have four packs to load at once.
      ways = std::clamp<std::int64_t>(product.depth / (4 * kPackedTerms), 1, ways);
      merged_bits = std::bit_width(static_cast<unsigned>(std::min<std::int64_t>(ways, kWarp))) - 1;
      ways = ways >> merged_bits << merged_bits;
    }
    const std::int64_t most_partials = 16 * kMiB / ItemSize(product.accumulator);
    batch = parts() == 1 ? product.outputs : std::min(most_partials / parts(), product.outputs);
  }

  // The number of partial sums that are stored for each output. One is the result itself.
  TY_HOST_DEVICE std::int64_t parts() const { return ways >> merged_bits; }
  TY_HOST_DEVICE std::int64_t partials_per_vector() const {
    return parts() == 1 ? 0 : parts() * batch;
  }

  Kernel kernel = Kernel::kPlain;
  // Each sum is shared by this many threads, which take every `ways`th term or pack.
  std::int64_t ways;
  // Each `1 << merged_bits` of those threads add up their sums before storing them.
  int merged_bits = 0;
  // The number of outputs that one launch computes.
  std::int64_t batch;
};

// The vectors that one read of the matrix serves, and their results.
struct Vectors {
  DType dtype;
  int count;
  const void* x[kMostSharedVectors];
  void* y[kMostSharedVectors];
};

// What the kernels of one batch of outputs share. Neighbouring warps do the same work for different
// vectors, so all but the first find the matrix in the cache.
template <typename Sum>
struct Batch {
  struct Task {
    int vector;
    std::int64_t index;
  };

  // Returns how many threads give each vector at least `tasks`.
  std::int64_t ThreadsFor(std::int64_t tasks) const {
    return RoundUp(tasks, kWarp) * vectors.count;
  }
  TY_HOST_DEVICE Task TaskOf(std::int64_t thread) const {
    const std::int64_t warp = thread / kWarp;
    return {static_cast<int>(warp % vectors.count),
            (warp / vectors.count * kWarp) + (thread % kWarp)};
  }

  TY_HOST_DEVICE Sum* PartialsOf(int vector) const {
    return partials + (vector * division.partials_per_vector());
  }
  // Stores partial sum number `part` of an output, which has `parts` of them.
  TY_HOST_DEVICE void Store(Sum sum, int vector, std::int64_t output, std::int64_t part,
                            std::int64_t parts) const {
    if (parts == 1) return epilogue.Store(sum, static_cast<Sum*>(vectors.y[vector]) + output);
    PartialsOf(vector)[(part * product.outputs) + output] = sum;
  }

  Product product;
  Division division;
  Vectors vectors;
  Sum* partials;
  GemvEpilogue<Sum> epilogue;
};

// Takes the partial sums of a product of any dtypes and layout, a term at a time. Neighbouring
// threads read neighbouring elements.
template <typename Sum, typename Stored, typename VectorElement>
struct PartialSumsKernel : Batch<Sum> {
  // Sums of short runs are added up apart from them, so that small terms are not lost.
  static constexpr std::int64_t kRun = 256;

  TY_HOST_DEVICE void operator()(std::int64_t thread) const {
    const Product& product = this->product;
    const std::int64_t ways = this->division.ways;
    const auto [vector, i] = this->TaskOf(thread);
    if (i >= product.outputs * ways) return;
    const Source<Sum, Stored> a = {product.a, product.matrix_dtype};
    const Source<Sum, VectorElement> x = {this->vectors.x[vector], this->vectors.dtype};
    const bool along = product.depth_stride == 1;
    const std::int64_t output = along ? i / ways : i % product.outputs;
    const std::int64_t way = along ? i % ways : i / product.outputs;
    Sum total{};
    for (std::int64_t first = way; first < product.depth; first += kRun * ways) {
      const std::int64_t end = Least(first + (kRun * ways), product.depth);
      Sum run{};
      for (std::int64_t k = first; k < end; k += ways) {
        run = run + (a[(output * product.output_stride) + (k * product.depth_stride)] * x[k]);
      }
      total = total + run;
    }
    this->Store(total, vector, output, way, ways);
  }
};

// The same sums, along dense lines. The terms before a line's first aligned pack, and after its
// last, are taken one by one.
template <typename Sum, typename Stored, typename VectorElement>
struct PackedLinesKernel : Batch<Sum> {
  using MatrixPack = Pack<Stored, kPackedTerms>;
  using VectorPack = Pack<VectorElement, kPackedTerms>;

  struct Shared {
    Sum totals[kBlockThreads];
  };

  template <bool kVectorIsAligned>
  TY_HOST_DEVICE Sum SumOfPacks(const MatrixPack* line, const VectorElement* vector,
                                std::int64_t way, std::int64_t packs) const {
    constexpr std::int64_t kRun = 32;
    const std::int64_t ways = this->division.ways;
    const auto add_products = [&](MatrixPack left, std::int64_t k, Sum& sum) {
      VectorPack right;
      if constexpr (kVectorIsAligned) {
        right = reinterpret_cast<const VectorPack*>(vector)[k];
      } else {
        for (int t = 0; t < kPackedTerms; ++t) right.elements[t] = vector[(k * kPackedTerms) + t];
      }
      for (int t = 0; t < kPackedTerms; ++t)
        sum += Widened<Sum>(left.elements[t]) * Widened<Sum>(right.elements[t]);
    };
    Sum total = 0;
    for (std::int64_t k = way; k < packs;) {
      const std::int64_t end = Least(k + (kRun * ways), packs);
      Sum run = 0;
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

  TY_HOST_DEVICE Sum SumOfWay(int vector, std::int64_t output, std::int64_t way) const {
    const Product& product = this->product;
    const auto* x = static_cast<const VectorElement*>(this->vectors.x[vector]);
    const Stored* line = static_cast<const Stored*>(product.a) + (output * product.output_stride);
    const auto to_alignment = (0 - reinterpret_cast<std::uintptr_t>(line)) % alignof(MatrixPack);
    const auto head = Least<std::int64_t>(to_alignment / sizeof(Stored), product.depth);
    const std::int64_t packs = (product.depth - head) / kPackedTerms;
    const auto* packed = reinterpret_cast<const MatrixPack*>(line + head);
    Sum total = reinterpret_cast<std::uintptr_t>(x + head) % alignof(VectorPack) == 0
                    ? SumOfPacks<true>(packed, x + head, way, packs)
                    : SumOfPacks<false>(packed, x + head, way, packs);
    TY_DO_NOT_UNROLL
    for (std::int64_t k = way; k < product.depth - (packs * kPackedTerms);
         k += this->division.ways) {
      const std::int64_t at = k < head ? k : k + (packs * kPackedTerms);
      total += Widened<Sum>(line[at]) * Widened<Sum>(x[at]);
    }
    return total;
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const Division& division = this->division;
    const std::int64_t tasks = this->product.outputs * division.ways;
    EachThread([&](int thread) {
      const auto [vector, i] = this->TaskOf((block * kBlockThreads) + thread);
      shared.totals[thread] =
          i < tasks ? SumOfWay(vector, i / division.ways, i % division.ways) : 0;
    });
    MergeAcross(shared.totals, division.merged_bits, 1, [](Sum a, Sum b) { return a + b; });
    LastPhase([&](int thread) {
      if (thread % (1 << division.merged_bits) != 0) return;
      const auto [vector, i] = this->TaskOf((block * kBlockThreads) + thread);
      if (i >= tasks) return;
      this->Store(shared.totals[thread], vector, i / division.ways,
                  (i % division.ways) >> division.merged_bits, division.parts());
    });
  }
};

// The same sums, across aligned lines. Each thread works on a pack of neighbouring outputs.
template <typename Sum, typename Stored, typename VectorElement>
struct PackedColumnsKernel : Batch<Sum> {
  using MatrixPack = Pack<Stored, kPackedTerms>;
  using Sums = Pack<Sum, kPackedTerms>;

  TY_HOST_DEVICE void operator()(std::int64_t thread) const {
    constexpr std::int64_t kRun = 256;
    const Product& product = this->product;
    const std::int64_t ways = this->division.ways;
    const std::int64_t packs = product.outputs / kPackedTerms;
    const auto [vector, i] = this->TaskOf(thread);
    if (i >= packs * ways) return;
    const auto* x = static_cast<const VectorElement*>(this->vectors.x[vector]);
    const std::int64_t step = product.depth_stride / kPackedTerms;
    const MatrixPack* column = static_cast<const MatrixPack*>(product.a) + (i % packs);
    Sums total = {};
    for (std::int64_t k = i / packs; k < product.depth;) {
      Sums run = {};
      for (const std::int64_t end = Least(k + (kRun * ways), product.depth); k < end; k += ways) {
        const MatrixPack left = column[k * step];
        for (int t = 0; t < kPackedTerms; ++t)
          run.elements[t] += Widened<Sum>(left.elements[t]) * Widened<Sum>(x[k]);
      }
      for (int t = 0; t < kPackedTerms; ++t) total.elements[t] += run.elements[t];
    }
    reinterpret_cast<Sums*>(this->PartialsOf(vector))[i] = total;
  }
};

template <typename Sum, typename Stored, typename VectorElement>
cudaError_t LaunchPartialSums(cudaStream_t stream, const Batch<Sum>& batch) {
  const std::int64_t tasks = batch.product.outputs * batch.division.ways;
  if constexpr (!std::is_void_v<Stored>) {
    if (batch.division.kernel == Division::Kernel::kPackedLines) {
      return LaunchBlocks(stream, CeilDiv(batch.ThreadsFor(tasks), kBlockThreads),
                          PackedLinesKernel<Sum, Stored, VectorElement>{batch});
    }
    if (batch.division.kernel == Division::Kernel::kPackedColumns) {
      return Launch(stream, batch.ThreadsFor(tasks / kPackedTerms),
                    PackedColumnsKernel<Sum, Stored, VectorElement>{batch});
    }
  }
  return Launch(stream, batch.ThreadsFor(tasks),
                PartialSumsKernel<Sum, Stored, VectorElement>{batch});
}

constexpr std::int64_t kFanIn = 32;

// Folds `parts` partial sums of each output into the first `folded` of them, or into the result.
template <typename Sum>
struct FoldKernel : Batch<Sum> {
  TY_HOST_DEVICE void operator()(std::int64_t thread) const {
    const std::int64_t outputs = this->product.outputs;
    const auto [vector, i] = this->TaskOf(thread);
    if (i >= folded * outputs) return;
    // All the loads come first, so that they overlap.
    Sum partials[kFanIn];
    TY_UNROLL
    for (int j = 0; j < kFanIn; ++j) {
      const std::int64_t at = i + (j * folded * outputs);
      partials[j] = at < parts * outputs ? this->PartialsOf(vector)[at] : Sum{};
    }
    Sum total{};
    TY_UNROLL
    for (const Sum& each : partials) total = total + each;
    this->Store(total, vector, i % outputs, i / outputs, folded);
  }

  std::int64_t parts;
  std::int64_t folded;
};

template <typename Sum, typename Stored, typename VectorElement>
cudaError_t LaunchProduct(cudaStream_t stream, const Product& product, const Vectors& vectors,
                          const GemvEpilogue<Sum>& epilogue, void* scratch) {
  const Division division(product);
  cudaError_t error = cudaSuccess;
  for (std::int64_t first = 0; first < product.outputs && error == cudaSuccess;
       first += division.batch) {
    Batch<Sum> batch = {product, division, vectors, static_cast<Sum*>(scratch), epilogue};
    batch.product.outputs = std::min(division.batch, product.outputs - first);
    batch.product.a = static_cast<const char*>(product.a) +
                      (first * product.output_stride * ItemSize(product.matrix_dtype));
    for (int v = 0; v < vectors.count; ++v)
      batch.vectors.y[v] = static_cast<Sum*>(vectors.y[v]) + first;
    error = LaunchPartialSums<Sum, Stored, VectorElement>(stream, batch);
    for (std::int64_t left = division.parts(); left > 1 && error == cudaSuccess;
         left = CeilDiv(left, kFanIn)) {
      const std::int64_t folded = CeilDiv(left, kFanIn);
      error = Launch(stream, batch.ThreadsFor(folded * batch.product.outputs),
                     FoldKernel<Sum>{batch, left, folded});
    }
  }
  return error;
}

std::int64_t ScratchBytes(const Product& product) {
  return Division(product).partials_per_vector() * ItemSize(product.accumulator);
}

}  // namespace

std::int64_t ProductScratchBytes(const DotArgs& args) { return ScratchBytes(ProductOf(args)); }
std::int64_t ProductScratchBytes(const GemvArgs& args) { return ScratchBytes(ProductOf(args)); }

cudaError_t LaunchDot(cudaStream_t stream, const DotArgs& args, void* scratch) {
  const Product product = ProductOf(args);
  return VisitSource(product, [&]<typename Sum, typename Stored>(Sum, Source<Sum, Stored>) {
    return LaunchProduct<Sum, Stored, Stored>(stream, product,
                                              {args.input_dtype, 1, {args.y}, {args.out}},
                                              GemvEpilogue<Sum>({1, 0}, {0, 0}), scratch);
  });
}

cudaError_t LaunchGemv(cudaStream_t stream, std::span<const GemvArgs* const> products,
                       void* scratch) {
  const GemvArgs& args = *products[0];
  const Product product = ProductOf(args);
  Vectors vectors = {args.accumulator, static_cast<int>(products.size()), {}, {}};
  for (int v = 0; v < vectors.count; ++v) {
    vectors.x[v] = products[v]->x;
    vectors.y[v] = products[v]->y;
  }
  return VisitSource(product, [&]<typename Sum, typename Stored>(Sum, Source<Sum, Stored>) {
    return LaunchProduct<Sum, Stored, Sum>(stream, product, vectors,
                                           GemvEpilogue<Sum>(args.alpha, args.beta), scratch);
  });
}

}  // namespace tensoryard::cuda

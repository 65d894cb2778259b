// Scattered totals that do not depend on the order of their terms, and so can use atomics: sums of
// integers, and extremes.

#include "engine/backend/ordering.h"
#include "engine/backend/scalar_math.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// T is the unsigned type of the integers' width.
template <typename T>
struct IntegerSumsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t entry = i / row;
    const std::int64_t index = IndexAt(entries.index_dtype, entries.indices, entry);
    if (index < 0 || index >= entries.extent)
      return reporter.Report({IndexFault::Kind::kSparse, index, entries.extent});
    AtomicAdd(to + i + ((index - entry) * row.value()), static_cast<const T*>(entries.values)[i]);
  }

  SparseEntries entries;
  Divisor row;
  T* to;
  FaultReporter reporter;
};

template <typename T>
struct ExtremesKernel {
  using Bits = std::conditional_t<sizeof(T) == 4, unsigned, Counter>;

  // Values that differ in any bit never tie, or the result would depend on which came first.
  TY_HOST_DEVICE bool Beats(Bits challenger, Bits holder) const {
    const T a = BitsAs<T>(challenger);
    const T b = BitsAs<T>(holder);
    if (scalar::IsNan(a)) return !scalar::IsNan(b) || challenger > holder;
    if (a == b) return is_max ? challenger < holder : challenger > holder;
    return is_max ? a > b : a < b;
  }

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t given = static_cast<const std::int64_t*>(entries.indices)[i];
    const std::int64_t index = given < 0 ? given + entries.extent : given;
    if (index < 0 || index >= entries.extent)
      return reporter.Report({IndexFault::Kind::kOffAxis, given, entries.extent});
    const Bits value = static_cast<const Bits*>(entries.values)[i];
    for (Bits holder = *static_cast<volatile Bits*>(to + index); Beats(value, holder);) {
      const Bits found = AtomicReplace(to + index, holder, value);
      holder = found == holder ? value : found;
    }
  }

  SparseEntries entries;
  bool is_max;
  Bits* to;
  FaultReporter reporter;
};

}  // namespace

cudaError_t LaunchScatterIntegerSums(cudaStream_t stream, const SparseEntries& entries,
                                     std::int64_t row, void* to, const FaultReporter& reporter) {
  const auto launch = [&]<typename T>(T) {
    return Launch(stream, entries.count * row,
                  IntegerSumsKernel<T>{entries, Divisor(row), static_cast<T*>(to), reporter});
  };
  return entries.dtype == DType::kInt32 ? launch(0U) : launch(Counter{});
}

cudaError_t LaunchScatterExtremes(cudaStream_t stream, const SparseEntries& entries, bool is_max,
                                  void* to, const FaultReporter& reporter) {
  return VisitOrdered(entries.dtype, [&]<typename T>(T) {
    auto* const extremes = static_cast<typename ExtremesKernel<T>::Bits*>(to);
    return Launch(stream, entries.count, ExtremesKernel<T>{entries, is_max, extremes, reporter});
  });
}

}  // namespace tensoryard::cuda

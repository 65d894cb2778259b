// Sums over runs of sparse entries, and transposes. No atomics are used, so every run gives the
// same bits.

#include "engine/backend/scalar_math.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"
#include "engine/cuda/run_totals.h"

namespace tensoryard::cuda {
namespace {

TY_HOST_DEVICE void SetIndex(DType dtype, void* indices, std::int64_t at, std::int64_t index) {
  if (dtype == DType::kInt32) {
    static_cast<std::int32_t*>(indices)[at] = static_cast<std::int32_t>(index);
  } else {
    static_cast<std::int64_t*>(indices)[at] = index;
  }
}

TY_HOST_DEVICE std::int64_t RowPointer(const CsrMatrix& matrix, std::int64_t row) {
  return IndexAt(matrix.a.index_dtype, matrix.pointers, row);
}

// An entry that belongs to no row gives the first or the last.
TY_HOST_DEVICE std::int64_t RowOfEntry(const CsrMatrix& matrix, std::int64_t entry) {
  const auto has_begun = [&](std::int64_t row) { return RowPointer(matrix, row) <= entry; };
  return Bisect(1, matrix.rows, has_begun) - 1;
}

// The arithmetic of runs whose terms are added up in double precision.
template <typename T>
struct WideSums {
  using State = WideSum<T>;

  TY_HOST_DEVICE static State Identity() { return {}; }
  TY_HOST_DEVICE static State Merge(State a, State b) { return a + b; }
};

// The rows of a sparse matrix, times a dense one.
template <typename T>
struct CsrRuns : WideSums<T> {
  // Bad pointers could lead anywhere, so they leave every row empty.
  TY_HOST_DEVICE EntryRun RunAt(std::int64_t row) const {
    if (reporter.has_reported()) return {row, 0, 0};
    return {row, RowPointer(args, row), RowPointer(args, row + 1)};
  }
  TY_HOST_DEVICE EntryRun RunAround(std::int64_t entry) const {
    return RunAt(RowOfEntry(args, entry));
  }
  TY_HOST_DEVICE WideSum<T> Term(const EntryRun& run, std::int64_t entry,
                                 std::int64_t column) const {
    const std::int64_t index = IndexAt(args.a.index_dtype, args.a.indices, entry);
    if (index < 0 || index >= args.a.extent) {
      reporter.Report({IndexFault::Kind::kSparseInRow, index, args.a.extent, run.owner});
      return {};
    }
    if (args.width == 0) return {};
    return Cast<WideSum<T>>(static_cast<const T*>(args.a.values)[entry] *
                            static_cast<const T*>(args.x)[(index * args.width) + column]);
  }
  TY_HOST_DEVICE void Store(std::int64_t row, std::int64_t column, WideSum<T> sum) const {
    if (args.width > 0) static_cast<T*>(args.out)[(row * args.width) + column] = Cast<T>(sum);
  }

  CsrArgs args;
  FaultReporter reporter;
};

// The rows that are added to each target, in the order of their targets. Where the targets are few,
// each has a run. Otherwise each entry has, and all but the first of a target's are empty.
template <typename T>
struct TargetRuns : WideSums<T> {
  // The sums are added to the targets, and negative zero is the one float that changes nothing
  // then.
  TY_HOST_DEVICE static WideSum<T> Identity() { return scalar::Negative(WideSum<T>{}); }

  TY_HOST_DEVICE bool are_by_target() const { return extent <= targets.count / 8; }
  TY_HOST_DEVICE bool StartsRun(std::int64_t entry) const {
    return entry == 0 || targets.At(entry - 1) != targets.At(entry);
  }
  TY_HOST_DEVICE EntryRun RunAt(std::int64_t number) const {
    if (!are_by_target()) return StartsRun(number) ? RunAround(number) : EntryRun{};
    const std::int64_t first =
        Bisect(0, targets.count, [&](std::int64_t at) { return targets.At(at) < number; });
    return first < targets.count && targets.At(first) == number ? RunAround(first) : EntryRun{};
  }
  // It leaves out the entries before this one.
  TY_HOST_DEVICE EntryRun RunAround(std::int64_t entry) const {
    const std::int64_t target = targets.At(entry);
    const auto is_in_run = [&](std::int64_t at) { return targets.At(at) == target; };
    // Most runs are short.
    std::int64_t reach = 1;
    while (entry + reach < targets.count && is_in_run(entry + reach)) reach *= 2;
    return {target, entry,
            Bisect(entry + (reach / 2) + 1, Least(entry + reach, targets.count), is_in_run)};
  }
  TY_HOST_DEVICE WideSum<T> Term(const EntryRun& /*run*/, std::int64_t entry,
                                 std::int64_t column) const {
    return Cast<WideSum<T>>(values[(targets.writes[entry] * row) + column]);
  }
  TY_HOST_DEVICE void Store(std::int64_t number, std::int64_t column, WideSum<T> sum) const {
    if (!are_by_target() && !StartsRun(number)) return;
    const std::int64_t target = are_by_target() ? number : targets.At(number);
    if (target == extent) return;
    T& total = to[(target * row) + column];
    total = Cast<T>(Cast<WideSum<T>>(total) + sum);
  }

  Targets targets;
  std::int64_t extent;
  std::int64_t row;
  const T* values;
  T* to;
};

// Pointers that never fall give each entry to one row at most, which bounds the work.
struct RowPointerCheckKernel {
  TY_HOST_DEVICE void operator()(std::int64_t row) const {
    const std::int64_t first = RowPointer(matrix, row);
    const std::int64_t end = RowPointer(matrix, row + 1);
    if (first < 0 || first > end || end > matrix.a.count)
      reporter.Report({IndexFault::Kind::kRowPointers, first, matrix.a.count, row, end});
  }

  CsrMatrix matrix;
  FaultReporter reporter;
};

// An entry that belongs to no row has the extent as its target, as one with a bad index does.
struct CsrTargetsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t entry) const {
    const std::int64_t extent = matrix.a.extent;
    const std::int64_t index = IndexAt(matrix.a.index_dtype, matrix.a.indices, entry);
    const bool is_used = entry >= RowPointer(matrix, 0) && entry < RowPointer(matrix, matrix.rows);
    const bool is_valid = index >= 0 && index < extent;
    if (is_used && !is_valid)
      reporter.Report({IndexFault::Kind::kSparseInRow, index, extent, RowOfEntry(matrix, entry)});
    targets.Set(entry, is_used && is_valid ? index : extent);
  }

  CsrMatrix matrix;
  Targets targets;
  FaultReporter reporter;
};

// Thread i writes the transpose's entry i and its pointer i, where it has them.
template <typename T>
struct CsrTransposeKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    if (i <= args.a.extent) {
      const auto is_earlier = [&](std::int64_t at) { return targets.At(at) < i; };
      SetIndex(args.a.index_dtype, args.out_pointers, i, Bisect(0, targets.count, is_earlier));
    }
    if (i >= targets.count) return;
    const bool is_used = targets.At(i) < args.a.extent;
    const std::int64_t entry = targets.writes[i];
    SetIndex(args.a.index_dtype, args.out_indices, i, is_used ? RowOfEntry(args, entry) : 0);
    static_cast<T*>(args.out_values)[i] =
        is_used ? static_cast<const T*>(args.a.values)[entry] : T{};
  }

  CsrTransposeArgs args;
  Targets targets;
};

struct SparseTargetsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t index = IndexAt(entries.index_dtype, entries.indices, i);
    const bool is_valid = index >= 0 && index < entries.extent;
    if (!is_valid) reporter.Report({IndexFault::Kind::kSparse, index, entries.extent});
    targets.Set(i, is_valid ? index : entries.extent);
  }

  SparseEntries entries;
  Targets targets;
  FaultReporter reporter;
};

}  // namespace

cudaError_t LaunchRowPointerCheck(cudaStream_t stream, const CsrMatrix& matrix,
                                  const FaultReporter& reporter) {
  return Launch(stream, matrix.rows, RowPointerCheckKernel{matrix, reporter});
}

cudaError_t LaunchCsrProduct(cudaStream_t stream, const CsrArgs& args, const Tiles& tiles,
                             const FaultReporter& reporter) {
  // With no columns, the indices are still checked.
  return VisitAccumulator(args.a.dtype, [&]<typename T>(T) {
    return LaunchRunTotals(stream, CsrRuns<T>{{}, args, reporter}, tiles, args.rows,
                           std::max<std::int64_t>(args.width, 1));
  });
}

cudaError_t LaunchCsrTargets(cudaStream_t stream, const CsrMatrix& matrix, const Targets& targets,
                             const FaultReporter& reporter) {
  return Launch(stream, matrix.a.count, CsrTargetsKernel{matrix, targets, reporter});
}

cudaError_t LaunchCsrTranspose(cudaStream_t stream, const CsrTransposeArgs& args,
                               const Targets& targets) {
  return VisitWidth(ItemSize(args.a.dtype), [&]<typename T>(T) {
    return Launch(stream, std::max(args.a.count, args.a.extent + 1),
                  CsrTransposeKernel<T>{args, targets});
  });
}

cudaError_t LaunchSparseTargets(cudaStream_t stream, const SparseEntries& entries,
                                const Targets& targets, const FaultReporter& reporter) {
  return Launch(stream, entries.count, SparseTargetsKernel{entries, targets, reporter});
}

cudaError_t LaunchScatterAdd(cudaStream_t stream, const SparseEntries& entries, std::int64_t row,
                             const Targets& targets, const Tiles& tiles, void* to) {
  return VisitBlasType(entries.dtype, [&]<typename T>(T) {
    const TargetRuns<T> runs = {{},
                                targets,
                                entries.extent,
                                row,
                                static_cast<const T*>(entries.values),
                                static_cast<T*>(to)};
    return LaunchRunTotals(stream, runs, tiles,
                           runs.are_by_target() ? entries.extent : entries.count, row);
  });
}

}  // namespace tensoryard::cuda

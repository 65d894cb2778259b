// Sums over runs of sparse entries, and transposes. No atomics are used, so every run gives the
// same bits.

#include "engine/backend/scalar_math.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

TY_HOST_DEVICE std::int64_t IndexAt(DType dtype, const void* indices, std::int64_t at) {
  return dtype == DType::kInt32 ? static_cast<const std::int32_t*>(indices)[at]
                                : static_cast<const std::int64_t*>(indices)[at];
}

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

// The entries from `first` and before `end`, which all belong to the sum with this number.
struct EntryRun {
  std::int64_t owner;
  std::int64_t first;
  std::int64_t end;
};

// The rows of a sparse matrix, times a dense one.
template <typename T>
struct CsrRuns {
  static constexpr bool kAddsToTargets = false;

  // Bad pointers could lead anywhere, so they leave every row empty.
  TY_HOST_DEVICE EntryRun RunAt(std::int64_t row) const {
    if (reporter.has_reported()) return {row, 0, 0};
    return {row, RowPointer(args, row), RowPointer(args, row + 1)};
  }
  TY_HOST_DEVICE EntryRun RunAround(std::int64_t entry) const {
    return RunAt(RowOfEntry(args, entry));
  }
  TY_HOST_DEVICE T Term(const EntryRun& run, std::int64_t entry, std::int64_t column) const {
    const std::int64_t index = IndexAt(args.a.index_dtype, args.a.indices, entry);
    if (index < 0 || index >= args.a.extent) {
      reporter.Report({IndexFault::Kind::kSparseInRow, index, args.a.extent, run.owner});
      return {};
    }
    if (args.width == 0) return {};
    return static_cast<const T*>(args.a.values)[entry] *
           static_cast<const T*>(args.x)[(index * args.width) + column];
  }
  TY_HOST_DEVICE void Store(std::int64_t output, WideSum<T> sum) const {
    if (args.width > 0) static_cast<T*>(args.out)[output] = Cast<T>(sum);
  }

  CsrArgs args;
  FaultReporter reporter;
};

// The values of a sparse vector, in the order of their targets. The first of each run stands for
// it.
template <typename T>
struct TargetRuns {
  // Its sums then start from negative zero, the one float that changes nothing when it is added.
  static constexpr bool kAddsToTargets = true;

  TY_HOST_DEVICE bool StartsRun(std::int64_t entry) const {
    return entry == 0 || targets.At(entry - 1) != targets.At(entry);
  }
  TY_HOST_DEVICE EntryRun RunAt(std::int64_t entry) const {
    return StartsRun(entry) ? RunAround(entry) : EntryRun{};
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
  TY_HOST_DEVICE T Term(const EntryRun& /*run*/, std::int64_t entry,
                        std::int64_t /*column*/) const {
    return values[targets.writes[entry]];
  }
  TY_HOST_DEVICE void Store(std::int64_t entry, WideSum<T> sum) const {
    const std::int64_t target = targets.At(entry);
    if (StartsRun(entry) && target < extent)
      to[target] = Cast<T>(Cast<WideSum<T>>(to[target]) + sum);
  }

  Targets targets;
  std::int64_t extent;
  const T* values;
  T* to;
};

// Each output is one column of the sum of a run, or of a tile that lies within a run. It is shared
// by `1 << way_bits` neighbouring threads.
template <typename T, typename Runs>
struct RunSumsKernel {
  using Sum = WideSum<T>;
  struct Shared {
    Sum sums[kBlockThreads];
  };

  TY_HOST_DEVICE Sum ShareOf(std::int64_t output, int way) const {
    const std::int64_t number = columns == 1 ? output : output / columns;
    const std::int64_t column = output - (number * columns);
    EntryRun run = sums_tiles ? runs.RunAround(number * tiles.length) : runs.RunAt(number);
    Sum sum = Runs::kAddsToTargets ? scalar::Negative(Sum{}) : Sum{};
    std::int64_t first_tile = 0;
    std::int64_t end_tile = 0;
    if (sums_tiles) {
      if (run.first > number * tiles.length || run.end < (number + 1) * tiles.length) return sum;
      run = {run.owner, number * tiles.length, (number + 1) * tiles.length};
    } else if (run.end - run.first >= 2 * tiles.length) {
      first_tile = (run.first + tiles.length - 1) / tiles.length;
      end_tile = run.end / tiles.length;
    }
    const std::int64_t skipped = (end_tile - first_tile) * tiles.length;
    for (std::int64_t k = run.first + way; k < run.end - skipped; k += 1 << way_bits)
      sum =
          sum + Cast<Sum>(runs.Term(run, k < first_tile * tiles.length ? k : k + skipped, column));
    for (std::int64_t tile = first_tile + way; tile < end_tile; tile += 1 << way_bits)
      sum = sum + static_cast<const Sum*>(tiles.sums)[(tile * columns) + column];
    return sum;
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const auto output_of = [&](int thread) {
      return ((block * kBlockThreads) + thread) >> way_bits;
    };
    const auto way_of = [&](int thread) { return thread & ((1 << way_bits) - 1); };
    EachThread([&](int thread) {
      shared.sums[thread] =
          output_of(thread) < outputs ? ShareOf(output_of(thread), way_of(thread)) : Sum{};
    });
    MergeAcross(shared.sums, way_bits, 1, [](Sum a, Sum b) { return a + b; });
    LastPhase([&](int thread) {
      if (way_of(thread) != 0 || output_of(thread) >= outputs) return;
      if (!sums_tiles) return runs.Store(output_of(thread), shared.sums[thread]);
      static_cast<Sum*>(tiles.sums)[output_of(thread)] = shared.sums[thread];
    });
  }

  Runs runs;
  Tiles tiles;
  std::int64_t columns;
  bool sums_tiles;
  std::int64_t outputs;
  int way_bits;
};

template <typename T, typename Runs>
cudaError_t LaunchRunSums(cudaStream_t stream, const Runs& runs, const Tiles& tiles,
                          std::int64_t count, std::int64_t columns) {
  const auto launch = [&](bool sums_tiles, std::int64_t sums, std::int64_t usual_length) {
    // With many columns, neighbouring threads read neighbouring memory as it is.
    int way_bits = 0;
    while ((columns << way_bits) < 32 && (4 << way_bits) <= usual_length) ++way_bits;
    const std::int64_t outputs = sums * columns;
    return LaunchBlocks(
        stream, CeilDiv(outputs << way_bits, kBlockThreads),
        RunSumsKernel<T, Runs>{runs, tiles, columns, sums_tiles, outputs, way_bits});
  };
  const cudaError_t error = tiles.count > 0 ? launch(true, tiles.count, tiles.length) : cudaSuccess;
  return error != cudaSuccess ? error : launch(false, count, tiles.count * tiles.length / count);
}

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
    return LaunchRunSums<T>(stream, CsrRuns<T>{args, reporter}, tiles, args.rows,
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

cudaError_t LaunchScatterAdd(cudaStream_t stream, const SparseEntries& entries,
                             const Targets& targets, const Tiles& tiles, void* to) {
  const auto add = [&]<typename T>(T) {
    const TargetRuns<T> runs = {targets, entries.extent, static_cast<const T*>(entries.values),
                                static_cast<T*>(to)};
    return LaunchRunSums<T>(stream, runs, tiles, entries.count, 1);
  };
  return entries.dtype == DType::kInt32 ? add(std::uint32_t{})
                                        : VisitAccumulator(entries.dtype, add);
}

}  // namespace tensoryard::cuda

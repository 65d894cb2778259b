// Keeping the greatest or the least of the values that are sent to each place of a vector.

#include <algorithm>

#include "engine/backend/device.h"
#include "engine/backend/index_errors.h"
#include "engine/backend/ordering.h"
#include "engine/backend/reducers.h"
#include "engine/backend/scalar_math.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/index_prefetch.h"
#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {
namespace {

template <bool kIsMax, typename T>
[[gnu::always_inline]] inline void KeepExtreme(T& extreme, T value) {
  const T kept = extreme;
  // With NaN tested apart, this comparison needs no branch, which would be hard to predict.
  const T chosen = kIsMax ? (kept > value ? kept : value) : (kept < value ? kept : value);
  if (!scalar::IsNan(kept)) [[likely]]
    extreme = chosen;
}

// Takes the entries from `first` to before `end`.
template <bool kIsMax, bool kPrefetches, typename T>
absl::Status KeepExtremes(const Stream& stream, const SparseEntries& entries, std::int64_t first,
                          std::int64_t end, T* extremes) {
  constexpr std::int64_t kStep = 4096;
  const auto* values = static_cast<const T*>(entries.values);
  const auto* indices = static_cast<const std::int64_t*>(entries.indices);
  const std::int64_t extent = entries.extent;
  for (; first < end && !stream.cancelled(); first += kStep) {
    for (std::int64_t i = first, stop = std::min(first + kStep, end); i < stop; ++i) {
      const std::int64_t index = indices[i] + (indices[i] >> 63 & extent);
      if (index < 0 || index >= extent) return IndexOffAxis(indices[i], extent);
      if constexpr (kPrefetches) {
        const std::int64_t later = indices[std::min(i + kIndicesAhead, end - 1)];
        if (later >= 0 && later < extent) __builtin_prefetch(extremes + later, 1);
      }
      KeepExtreme<kIsMax>(extremes[index], values[i]);
    }
  }
  return stream.CancellationStatus();
}

template <bool kIsMax, typename T>
absl::Status ScatterExtremesAs(CpuStream& stream, const SparseEntries& entries, T* extremes) {
  const std::int64_t extent = entries.extent;
  const auto keep =
      extent < kLongestCachedLine ? KeepExtremes<kIsMax, false, T> : KeepExtremes<kIsMax, true, T>;
  // Where the entries are many for each place, each core keeps the extremes of a share of them.
  // Merging those in order gives what taking the entries in order would.
  const std::int64_t least_share = std::max(16 * extent, Threshold(64 * kKiB, 16));
  const std::int64_t parts = std::min<std::int64_t>(entries.count / least_share, stream.cores());
  if (parts < 2 || extent == 0) return keep(stream, entries, 0, entries.count, extremes);
  const std::int64_t pitch = RoundUp(extent, kCacheLineBytes);
  TY_ASSIGN_OR_RETURN(const Block memory,
                      stream.device().Allocate(parts * pitch * std::int64_t{sizeof(T)}, stream));
  T* const shares = reinterpret_cast<T*>(memory.get());
  TY_RETURN_IF_ERROR(stream.TryEach(parts, 0, [&](std::int64_t part, std::byte*) {
    T* const own = shares + (part * pitch);
    std::fill_n(own, extent, reducer::Extreme<T, kIsMax>::Identity().of[0]);
    return keep(stream, entries, part * entries.count / parts, (part + 1) * entries.count / parts,
                own);
  }));
  for (std::int64_t part = 0; part < parts && !stream.cancelled(); ++part) {
    for (std::int64_t i = 0; i < extent; ++i)
      KeepExtreme<kIsMax>(extremes[i], shares[(part * pitch) + i]);
  }
  return stream.CancellationStatus();
}

}  // namespace

absl::Status CpuStream::ScatterExtremes(const SparseEntries& entries, bool is_max, void* to) {
  return VisitOrdered(entries.dtype, [&]<typename T>(T) {
    const auto scatter = is_max ? ScatterExtremesAs<true, T> : ScatterExtremesAs<false, T>;
    return scatter(*this, entries, static_cast<T*>(to));
  });
}

}  // namespace tensoryard::cpu

// Adding values, or rows of them, at their indices. Each total takes its values in their order.

#include <algorithm>
#include <span>

#include "engine/backend/index_errors.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scattered_sums.h"

namespace tensoryard::cpu {
namespace {

template <typename T, typename Index>
absl::Status ScatterAddAs(const Stream& stream, const SparseEntries& entries, T* to) {
  constexpr std::int64_t kStep = 4096;
  for (std::int64_t first = 0; first < entries.count && !stream.cancelled(); first += kStep) {
    const std::span indices(static_cast<const Index*>(entries.indices) + first,
                            std::min(kStep, entries.count - first));
    const std::int64_t added = AddAtIndices(std::span(to, entries.extent), indices,
                                            static_cast<const T*>(entries.values) + first);
    if (added < std::ssize(indices)) return BadSparseIndex(indices[added], entries.extent);
  }
  return stream.CancellationStatus();
}

// Adds only the rows whose indices lie from `least` to before `end`.
template <typename T>
void AddOwnRows(const Stream& stream, std::span<const std::int64_t> indices, const T* values,
                std::int64_t length, std::int64_t least, std::int64_t end, T* to) {
  constexpr std::int64_t kRowsAhead = 8;
  const std::int64_t prefetched_bytes = std::min<std::int64_t>(length * sizeof(T), 512);
  const auto is_own = [&](std::int64_t k) { return indices[k] >= least && indices[k] < end; };
  for (std::int64_t k = 0; k < std::ssize(indices) && !stream.cancelled(); ++k) {
    if (const std::int64_t later = k + kRowsAhead; later < std::ssize(indices) && is_own(later)) {
      Prefetch(to + (indices[later] * length), prefetched_bytes);
      Prefetch(values + (later * length), prefetched_bytes);
    }
    if (!is_own(k)) continue;
    T* __restrict const totals = to + (indices[k] * length);
    const T* __restrict const row = values + (k * length);
    for (std::int64_t j = 0; j < length; ++j) totals[j] = totals[j] + row[j];
  }
}

// Calls `visit` with the type that the entries are added in. Sums of int32 wrap.
template <typename Visitor>
absl::Status VisitAddend(const SparseEntries& entries, Visitor visit) {
  return entries.dtype == DType::kInt32 ? visit(std::uint32_t{})
                                        : VisitAccumulator(entries.dtype, visit);
}

}  // namespace

absl::Status CpuStream::ScatterAdd(const SparseEntries& entries, void* to) {
  return VisitAddend(entries, [&]<typename T>(T) {
    return entries.index_dtype == DType::kInt32
               ? ScatterAddAs<T, std::int32_t>(*this, entries, static_cast<T*>(to))
               : ScatterAddAs<T, std::int64_t>(*this, entries, static_cast<T*>(to));
  });
}

absl::Status CpuStream::ScatterAddRows(const SparseEntries& entries, std::int64_t length,
                                       void* to) {
  const std::span indices(static_cast<const std::int64_t*>(entries.indices), entries.count);
  for (const std::int64_t index : indices) {
    if (index < 0 || index >= entries.extent) return BadSparseIndex(index, entries.extent);
  }
  // Each core reads every index, and has a range of the totals to itself. That pays for long rows.
  const std::int64_t row_bytes = length * ItemSize(entries.dtype);
  const bool is_worth_sharing =
      row_bytes >= Threshold(128, 8) && entries.count * row_bytes >= Threshold(512 * kKiB, 256);
  const std::int64_t parts = is_worth_sharing ? cores() : 1;
  const std::int64_t step = CeilDiv(entries.extent, parts);
  return VisitAddend(entries, [&]<typename T>(T) {
    return ForEach(parts, [&](std::int64_t part) {
      AddOwnRows(*this, indices, static_cast<const T*>(entries.values), length, part * step,
                 (part + 1) * step, static_cast<T*>(to));
    });
  });
}

}  // namespace tensoryard::cpu

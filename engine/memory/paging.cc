#include "engine/memory/paging.h"

#include <algorithm>
#include <array>

#include "engine/backend/thresholds.h"
#include "engine/memory/axis_order.h"
#include "engine/memory/gather.h"

namespace tensoryard {
namespace {

// Roughly the bytes of the blocks that a view touches: each run of nearby elements, and a block
// more for each run.
double TouchedBytes(const Tensor& view) {
  const std::int64_t width = ItemSize(view.dtype());
  double runs = 1;
  std::int64_t run_bytes = width;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t step = std::abs(view.strides()[axis]) * width;
    if (step > Pager::kBlockBytes) {
      runs *= static_cast<double>(view.shape()[axis]);
    } else {
      run_bytes += (view.shape()[axis] - 1) * step;
    }
  }
  return runs * static_cast<double>(run_bytes + Pager::kBlockBytes);
}

Tensor WithoutRepeats(const Tensor& tensor) {
  Shape shape = tensor.shape();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] == 0) shape[axis] = std::min<std::int64_t>(shape[axis], 1);
  }
  return tensor.View(std::move(shape), tensor.strides());
}

// `loan` starts at byte `begin` of the paged buffer.
Tensor ViewOfLoan(const Tensor& paged, const Pager::Loan& loan, std::int64_t begin) {
  return paged.MovedTo(loan.buffer, paged.byte_offset() - begin + loan.offset);
}

// Where a view starts, in elements after the first element of a view that is like it.
struct PickOffsets {
  std::int64_t from;
  std::int64_t to;
};

// Copies views like `from`, which is paged, to views like `to`. It halves the views or the picks,
// which are sorted, until what remains lies close together.
absl::Status ReadSortedPicks(const Executor& host, const Tensor& to, const Tensor& from,
                             std::span<const PickOffsets> picks) {
  TY_RETURN_IF_ERROR(host.stream().CancellationStatus());
  const std::int64_t width = ItemSize(from.dtype());
  Pager& pager = *from.buffer()->pager();
  const ByteRange range = {from.span().begin + (picks.front().from * width),
                           from.span().end + (picks.back().from * width)};
  if (picks.size() == 1 && from.is_dense() && to.is_dense()) {
    return pager.Read(range.begin, std::span(to.host_data() + (picks[0].to * width), range.size()),
                      host.stream());
  }
  std::optional<Pager::Loan> loan = pager.Lend(range);
  const bool is_compact =
      range.size() <= std::min(PartBytes(host), 2 * kMiB) &&
      static_cast<double>(range.size()) <= TouchedBytes(from) * static_cast<double>(picks.size());
  if (!loan && is_compact) {
    TY_ASSIGN_OR_RETURN(const Tensor bytes, host.AllocateBytes(range.size()));
    TY_RETURN_IF_ERROR(
        pager.Read(range.begin, std::span(bytes.host_data(), range.size()), host.stream()));
    loan = {bytes.buffer()};
  }
  if (loan) {
    for (const PickOffsets& pick : picks) {
      TY_RETURN_IF_ERROR(host.Assign(to.View(to.shape(), to.strides(), pick.to),
                                     ViewOfLoan(from, *loan, range.begin - (pick.from * width))));
    }
    return absl::OkStatus();
  }
  const std::optional<int> axis = OutermostAxis(from);
  if (!axis || std::abs(from.strides()[*axis]) <= picks.back().from - picks.front().from) {
    TY_RETURN_IF_ERROR(ReadSortedPicks(host, to, from, picks.first(picks.size() / 2)));
    return ReadSortedPicks(host, to, from, picks.subspan(picks.size() / 2));
  }
  const std::int64_t end = from.shape()[*axis];
  TY_RETURN_IF_ERROR(
      ReadSortedPicks(host, to.Part(*axis, 0, end / 2), from.Part(*axis, 0, end / 2), picks));
  return ReadSortedPicks(host, to.Part(*axis, end / 2, end), from.Part(*axis, end / 2, end), picks);
}

absl::StatusOr<Tensor> CompactCopy(const Executor& host, const Tensor& paged) {
  const Tensor distinct = WithoutRepeats(paged);
  const Shape& shape = distinct.shape();
  TY_ASSIGN_OR_RETURN(const Tensor memory, host.Allocate(distinct.type()));
  const Tensor copy = memory.View(
      shape,
      StridesInOrder(shape, OrderOf(shape, distinct.strides()).value_or(RowMajorOrder(shape))));
  if (copy.element_count() > 0)
    TY_RETURN_IF_ERROR(ReadSortedPicks(host, copy, distinct, std::array{PickOffsets{0, 0}}));
  return copy.BroadcastTo(paged.shape()).PlacedOn(paged.placement());
}

}  // namespace

std::int64_t MemoryCapacity(const Executor& executor) {
  Stream& host = executor.streams().host();
  return std::min({executor.stream().device().budget().limit(), host.device().budget().limit(),
                   host.account().memory(Placement::kHost).limit()});
}

std::int64_t PartBytes(const Executor& executor) {
  return std::clamp(MemoryCapacity(executor) / 16, kKiB, Threshold(8 * kMiB, 16 * kKiB));
}

std::int64_t DistinctBytes(const Tensor& tensor) { return WithoutRepeats(tensor).byte_size(); }

std::optional<int> OutermostAxis(const Tensor& tensor) {
  std::optional<int> outermost;
  std::int64_t longest = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] < 2 || std::abs(tensor.strides()[axis]) <= longest) continue;
    outermost = axis;
    longest = std::abs(tensor.strides()[axis]);
  }
  return outermost;
}

bool IsAtHand(const Tensor& tensor) {
  return !tensor.is_paged() || tensor.element_count() == 0 ||
         tensor.buffer()->pager()->Locate(tensor.span()) == Pager::Whereabouts::kTogether;
}

bool IsWorthTakingWhole(const Executor& executor, const Tensor& tensor) {
  return IsAtHand(tensor) || DistinctBytes(tensor) <= LargestKept(executor);
}

absl::StatusOr<std::optional<Tensor>> Borrowed(const Executor& executor, const Tensor& tensor,
                                               std::int64_t bytes, double touched) {
  if (!tensor.is_paged()) return tensor;
  const ByteRange span = tensor.span();
  if (span.size() == 0) return std::nullopt;
  const Pager::Need need = {
      span, bytes, static_cast<std::int64_t>(std::min(touched, static_cast<double>(span.size())))};
  TY_ASSIGN_OR_RETURN(const std::optional<Pager::Loan> loan,
                      tensor.buffer()->pager()->Fetch(executor, need));
  if (!loan) return std::nullopt;
  // An accelerator would upload all that was lent, gaps and all.
  const bool uploads = executor.placement() != Placement::kHost && !loan->is_on_accelerator;
  if (uploads && span.size() > 2 * bytes) return std::nullopt;
  return ViewOfLoan(tensor, *loan, span.begin);
}

absl::StatusOr<Tensor> Resident(const Executor& executor, const Tensor& tensor) {
  if (!tensor.is_paged()) return tensor;
  TY_ASSIGN_OR_RETURN(std::optional<Tensor> lent,
                      Borrowed(executor, tensor, DistinctBytes(tensor), TouchedBytes(tensor)));
  return lent ? *std::move(lent) : CompactCopy(executor.OnHost(), tensor);
}

absl::StatusOr<Tensor> ReadOnce(const Executor& executor, const Tensor& tensor) {
  if (!tensor.is_paged()) return tensor;
  const ByteRange span = tensor.span();
  if (span.size() == 0 || span.size() > 2 * DistinctBytes(tensor))
    return CompactCopy(executor.OnHost(), tensor);
  // A loan keeps the name from being evicted, which work on the part may need when memory is short.
  Stream& host = executor.streams().host();
  const std::int64_t room =
      std::min(host.device().budget().room(), host.account().memory(Placement::kHost).room());
  if (room < 8 * span.size()) {
    absl::StatusOr<Tensor> copy = CompactCopy(executor.OnHost(), tensor);
    if (!absl::IsResourceExhausted(copy.status())) return copy;
  }
  const std::optional<Pager::Loan> loan = tensor.buffer()->pager()->Lend(span);
  return loan ? ViewOfLoan(tensor, *loan, span.begin) : CompactCopy(executor.OnHost(), tensor);
}

absl::StatusOr<Tensor> ReadFrom(const Executor& host, const Tensor& paged, std::int64_t first) {
  const std::int64_t width = ItemSize(paged.dtype());
  if (paged.byte_size() <= PartBytes(host) ||
      OutermostAxis(paged) == RowMajorOrder(paged.shape()).front()) {
    return ReadOnce(host, BoxFrom(paged, first, PartBytes(host) / width));
  }
  // Each part of a transposed view may touch all of the name, so there should be few parts.
  return Resident(host, BoxFrom(paged, first, std::max(MemoryCapacity(host) / 8, kKiB) / width));
}

absl::Status ReadRows(const Executor& host, const Tensor& to, const Tensor& row,
                      const Tensor& offsets) {
  const std::int64_t count = offsets.element_count();
  TY_ASSIGN_OR_RETURN(const Tensor memory, host.Allocate({DType::kInt64, {count, 2}}));
  const std::span picks(reinterpret_cast<PickOffsets*>(memory.host_data()), count);
  const auto* starts = reinterpret_cast<const std::int64_t*>(offsets.host_data());
  for (std::int64_t i = 0; i < count; ++i) picks[i] = {starts[i], i * row.element_count()};
  std::ranges::sort(picks, {}, &PickOffsets::from);
  return ReadSortedPicks(host, to.View(row.shape(), RowMajorStrides(row.shape())), row, picks);
}

}  // namespace tensoryard

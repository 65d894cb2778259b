#include "engine/store/patches.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "engine/backend/thresholds.h"
#include "engine/memory/paging.h"
#include "engine/memory/slices.h"
#include "engine/store/row_choice.h"

namespace tensoryard {
namespace {

// Rewriting a shorter gap than this costs less than keeping two more pieces. It also bounds their
// number, and so the heap that they take, by a hundredth of the name's size.
std::int64_t Granule() { return Threshold(16 * kKiB, 512); }

// The most old bytes that one patch carries along.
std::int64_t LargestRewrite(const Executor& host) { return std::min(PartBytes(host), kMiB); }

std::int64_t RowBytes(const Tensor& old) { return old.strides()[0] * ItemSize(old.dtype()); }

absl::StatusOr<Tensor> CopyOfRange(const Executor& host, const Tensor& old, ByteRange range) {
  TY_ASSIGN_OR_RETURN(Tensor copy,
                      host.Allocate({old.dtype(), {range.size() / ItemSize(old.dtype())}}));
  TY_RETURN_IF_ERROR(old.buffer()->pager()->Read(
      range.begin, std::span(copy.host_data(), range.size()), host.stream()));
  return copy;
}

// Where a view of the name lies in a copy of the range.
Tensor WithinCopy(const Tensor& view, const Tensor& copy, ByteRange range) {
  return view.MovedTo(copy.buffer(), view.byte_offset() - range.begin);
}

// As in NumPy, the values may have extra leading axes of length 1.
absl::StatusOr<Tensor> BroadcastValues(const Tensor& values, const TensorType& part) {
  int extra = 0;
  while (values.rank() - extra > part.rank() && values.shape()[extra] == 1) ++extra;
  const Tensor trimmed =
      values.View(Shape(values.shape().begin() + extra, values.shape().end()),
                  Strides(values.strides().begin() + extra, values.strides().end()));
  TY_RETURN_IF_ERROR(CheckAssignable(part, trimmed.type()));
  return trimmed.BroadcastTo(part.shape);
}

absl::StatusOr<AxisSlices> SlicesOf(const Shape& shape, const BasicIndex& index) {
  const std::size_t count = index.ranges.size();
  if (count > shape.size()) {
    return absl::OutOfRangeError(
        absl::StrFormat("%d indices are too many for shape %s", count, FormatShape(shape)));
  }
  AxisSlices slices;
  for (const std::int64_t extent : shape) slices.push_back({0, extent, 1});
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t axis = i < index.ellipsis_at.value_or(count) ? i : shape.size() - count + i;
    const auto [start, stop, step] = index.ranges[i];
    TY_ASSIGN_OR_RETURN(slices[axis], SliceAxis(shape[axis], start, stop, step));
  }
  return slices;
}

// Reverses the axes along which the target runs backwards, in the values too.
void RunForward(Tensor& target, Tensor& values) {
  AxisSlices slices;
  for (int axis = 0; axis < target.rank(); ++axis) {
    const std::int64_t extent = target.shape()[axis];
    slices.push_back(target.strides()[axis] < 0 ? AxisSlice{extent - 1, extent, -1}
                                                : AxisSlice{0, extent, 1});
  }
  target = SliceOf(target, slices);
  values = SliceOf(values, slices);
}

// `target` is a view of the name that runs forward, and is not empty.
absl::Status PatchView(const Executor& host, const Tensor& target, const Tensor& values,
                       PatchSink sink) {
  TY_RETURN_IF_ERROR(host.stream().CancellationStatus());
  if (target.is_dense()) return sink({target.span(), values});
  const int axis = OutermostAxis(target).value_or(0);
  const std::int64_t pitch = target.strides()[axis] * ItemSize(target.dtype());
  const std::int64_t gap = pitch - target.Part(axis, 0, 1).span().size();
  const std::int64_t count = target.shape()[axis];
  const std::int64_t step = gap < Granule() ? LargestRewrite(host) / pitch : 0;
  for (std::int64_t first = 0; first < count; first += std::max<std::int64_t>(step, 1)) {
    const std::int64_t end = std::min(first + std::max<std::int64_t>(step, 1), count);
    const Tensor part = target.Part(axis, first, end);
    if (step == 0) {
      TY_RETURN_IF_ERROR(PatchView(host, part, values.Part(axis, first, end), sink));
      continue;
    }
    const ByteRange range = part.span();
    TY_ASSIGN_OR_RETURN(const Tensor copy, CopyOfRange(host, part, range));
    TY_RETURN_IF_ERROR(host.Assign(WithinCopy(part, copy, range), values.Part(axis, first, end)));
    TY_RETURN_IF_ERROR(sink({range, copy}));
  }
  return absl::OkStatus();
}

// Calls `patch(range, runs)` for each stretch of the chosen rows that is to be one patch.
absl::Status ForEachCluster(
    const Executor& host, const Tensor& old, const RowChoice& choice,
    absl::FunctionRef<absl::Status(ByteRange, std::span<const RowChoice::Run>)> patch) {
  const std::int64_t row_bytes = RowBytes(old);
  std::vector<RowChoice::Run> cluster;
  const auto flush = [&] {
    TY_RETURN_IF_ERROR(host.stream().CancellationStatus());
    if (cluster.empty() || old.element_count() == 0) return absl::OkStatus();
    return patch({cluster.front().first * row_bytes, cluster.back().end * row_bytes}, cluster);
  };
  const auto add = [&](const RowChoice::Run& run) {
    if (!cluster.empty() && ((run.first - cluster.back().end) * row_bytes >= Granule() ||
                             (run.end - cluster[0].first) * row_bytes > LargestRewrite(host))) {
      TY_RETURN_IF_ERROR(flush());
      cluster.clear();
    }
    cluster.push_back(run);
    return absl::OkStatus();
  };
  TY_RETURN_IF_ERROR(choice.ForEachRun(add));
  return flush();
}

absl::Status RequireRows(const Tensor& old) {
  return old.rank() > 0 ? absl::OkStatus()
                        : InvalidArgument("it holds a scalar, which has no rows");
}

PartialChange RemovingChoice(const Executor& host, const Tensor& old, const RowChoice& choice) {
  TensorType type = old.type();
  type.shape[0] -= choice.distinct_rows();
  const auto patcher = [=](PatchSink sink) {
    return ForEachCluster(
        host, old, choice,
        [&](ByteRange range, std::span<const RowChoice::Run> runs) -> absl::Status {
          if (runs.size() == 1) return sink({range, std::nullopt});
          TY_ASSIGN_OR_RETURN(const Tensor copy, CopyOfRange(host, old, range));
          std::int64_t kept = 0;
          for (std::size_t i = 1; i < runs.size(); ++i) {
            const std::int64_t bytes = (runs[i].first - runs[i - 1].end) * RowBytes(old);
            std::memmove(copy.host_data() + kept,
                         copy.host_data() + ((runs[i - 1].end * RowBytes(old)) - range.begin),
                         bytes);
            kept += bytes;
          }
          return sink({range, copy.Part(0, 0, kept / ItemSize(old.dtype()))});
        });
  };
  return {patcher, std::move(type)};
}

}  // namespace

absl::StatusOr<PartialChange> Appending(const Tensor& old, const Tensor& values,
                                        std::optional<std::int64_t> keep_last) {
  if (old.dtype() != values.dtype())
    return TypeError("it holds %v, and the rows are %v", old.type(), values.type());
  if (old.rank() != values.rank() ||
      !std::equal(values.shape().begin() + 1, values.shape().end(), old.shape().begin() + 1)) {
    return InvalidArgument("it holds %v, and the rows are %v; only axis 0 may differ", old.type(),
                           values.type());
  }
  TensorType type = old.type();
  type.shape[0] = std::min(old.shape()[0] + values.shape()[0],
                           keep_last.value_or(std::numeric_limits<std::int64_t>::max()));
  TY_RETURN_IF_ERROR(Validate(type));
  const std::int64_t end = old.byte_size();
  const std::int64_t dropped = end + values.byte_size() - type.byte_size();
  const auto patcher = [=](PatchSink sink) {
    if (dropped > 0) TY_RETURN_IF_ERROR(sink({{0, dropped}, std::nullopt}));
    return values.element_count() == 0 ? absl::OkStatus() : sink({{end, end}, values});
  };
  return PartialChange{patcher, std::move(type)};
}

absl::StatusOr<PartialChange> Assigning(const Executor& host, const Tensor& old,
                                        const BasicIndex& index, const Tensor& values) {
  TY_ASSIGN_OR_RETURN(const AxisSlices slices, SlicesOf(old.shape(), index));
  Tensor target = SliceOf(old, slices);
  TY_ASSIGN_OR_RETURN(Tensor spread, BroadcastValues(values, target.type()));
  RunForward(target, spread);
  const auto patcher = [=](PatchSink sink) {
    return target.element_count() == 0 ? absl::OkStatus() : PatchView(host, target, spread, sink);
  };
  return PartialChange{patcher, old.type()};
}

absl::StatusOr<PartialChange> AssigningRows(const Executor& host, const Tensor& old,
                                            const Tensor& rows, const Tensor& values) {
  TY_RETURN_IF_ERROR(RequireRows(old));
  TY_ASSIGN_OR_RETURN(const RowChoice choice, RowChoice::Of(host, rows, old.shape()[0]));
  TensorType part = old.type();
  part.shape[0] = choice.listed_rows();
  TY_RETURN_IF_ERROR(Validate(part));
  TY_ASSIGN_OR_RETURN(const Tensor spread, BroadcastValues(values, part));
  const auto patcher = [=](PatchSink sink) {
    const auto values_for = [&](const RowChoice::Run& run) {
      return spread.Part(0, run.listed_at, run.listed_at + run.end - run.first);
    };
    return ForEachCluster(
        host, old, choice,
        [&](ByteRange range, std::span<const RowChoice::Run> runs) -> absl::Status {
          if (runs.size() == 1) return sink({range, values_for(runs[0])});
          TY_ASSIGN_OR_RETURN(const Tensor copy, CopyOfRange(host, old, range));
          for (const RowChoice::Run& run : runs) {
            TY_RETURN_IF_ERROR(host.Assign(WithinCopy(old.Part(0, run.first, run.end), copy, range),
                                           values_for(run)));
          }
          return sink({range, copy});
        });
  };
  return PartialChange{patcher, old.type()};
}

absl::StatusOr<PartialChange> Removing(const Executor& host, const Tensor& old,
                                       BasicIndex::Range rows) {
  TY_RETURN_IF_ERROR(RequireRows(old));
  TY_ASSIGN_OR_RETURN(const AxisSlice slice,
                      SliceAxis(old.shape()[0], rows.start, rows.stop, rows.step));
  // Empty rows may be too many to count through, and which of them go makes no difference.
  return RemovingChoice(host, old,
                        RowChoice(old.element_count() > 0 ? slice : AxisSlice{0, slice.count, 1}));
}

absl::StatusOr<PartialChange> Removing(const Executor& host, const Tensor& old,
                                       const Tensor& rows) {
  TY_RETURN_IF_ERROR(RequireRows(old));
  TY_ASSIGN_OR_RETURN(const RowChoice choice, RowChoice::Of(host, rows, old.shape()[0]));
  return RemovingChoice(host, old, choice);
}

}  // namespace tensoryard

#include "engine/codec/threshold.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "engine/codec/codec.h"
#include "engine/codec/device_payload.h"
#include "engine/codec/index_list.h"
#include "engine/codec/pieces.h"
#include "engine/codec/selection.h"
#include "engine/core/element_cast.h"

namespace tensoryard::codec {
namespace {

std::int64_t MarkCount(std::int64_t values) { return CeilDiv(values, kValuesPerMarks); }

TensorType MarksType(std::int64_t values) {
  return {.dtype = DType::kUint64, .shape = {MarkCount(values)}};
}

std::int64_t SegmentValues(std::int64_t values, std::int64_t segment) {
  return std::min(kSegmentValues, values - (segment * kSegmentValues));
}

bool MarkSegment(std::span<const std::byte> piece, std::int64_t values, ThresholdMarks* marks) {
  if (piece.size() % sizeof(IndexEntry) != 0) return false;
  std::fill_n(marks, MarkCount(values), ThresholdMarks{});
  for (std::size_t at = 0; at < piece.size(); at += sizeof(IndexEntry)) {
    IndexEntry entry = 0;
    std::memcpy(&entry, &piece[at], sizeof(entry));
    const int position = entry >> 1;
    if (position >= values) return false;
    ThresholdMarks& group = marks[position / kValuesPerMarks];
    group.sent |= 1U << (position % kValuesPerMarks);
    group.negative |= (entry & 1U) << (position % kValuesPerMarks);
  }
  return true;
}

absl::StatusOr<BlobHeader> WithRoundedThreshold(BlobHeader header) {
  TY_ASSIGN_OR_RETURN(header.parameter, ThresholdIn(header.type.dtype, header.parameter));
  return header;
}

absl::Status Mark(const Executor& executor, const Tensor& values, double threshold,
                  std::byte* marks) {
  TY_ASSIGN_OR_RETURN(const Reals reals, executor.RealsOf(values));
  return executor.stream().MarkThreshold(
      {.values = reals, .threshold = threshold, .marks = reinterpret_cast<ThresholdMarks*>(marks)});
}

absl::StatusOr<Tensor> Expand(const Executor& executor, const BlobHeader& header,
                              const Tensor& marks, const TensorType& type) {
  const absl::StatusOr<double> threshold = ThresholdIn(header.type.dtype, header.parameter);
  if (!threshold.ok()) return Damaged(threshold.status().message());
  return DecodeOnDevice(executor, marks, type, [&](std::byte* data, const Reals& values) {
    return executor.stream().ExpandThreshold({.values = values,
                                              .threshold = *threshold,
                                              .marks = reinterpret_cast<ThresholdMarks*>(data)});
  });
}

// The device marks all the values, and the host lists them.
absl::StatusOr<Tensor> ListFromDevice(const Executor& executor, const Tensor& values,
                                      const BlobHeader& header) {
  const std::int64_t count = values.element_count();
  TY_ASSIGN_OR_RETURN(const Tensor marks, executor.Allocate(MarksType(count)));
  TY_ASSIGN_OR_RETURN(std::byte * on_device, executor.Data(marks));
  TY_RETURN_IF_ERROR(Mark(executor, values, header.parameter, on_device));
  TY_ASSIGN_OR_RETURN(const std::byte* on_host, executor.OnHost().Data(marks));

  const auto segment = [&](std::int64_t i) {
    return std::span(reinterpret_cast<const ThresholdMarks*>(on_host) + (i * kSegmentMarks),
                     MarkCount(SegmentValues(count, i)));
  };
  return EncodeSizedPieces(
      executor, header, CeilDiv(count, kSegmentValues),
      [&](std::int64_t i) { return CountSent(segment(i)) * std::int64_t{sizeof(IndexEntry)}; },
      [&](std::int64_t i, std::byte* to) {
        ListSent(segment(i), reinterpret_cast<IndexEntry*>(to));
      });
}

// Lists each segment while its marks are in cache. Until the blob's size is known, a segment's slot
// holds its list, or its marks if those are smaller.
absl::StatusOr<Tensor> ListOnHost(const Executor& host, const Tensor& values,
                                  const BlobHeader& header) {
  TY_ASSIGN_OR_RETURN(const Reals reals, host.RealsOf(values));
  TY_ASSIGN_OR_RETURN(const Tensor slots, host.Allocate(MarksType(reals.count)));
  const auto slot = [&](std::int64_t i) {
    return std::span(reinterpret_cast<ThresholdMarks*>(slots.host_data()) + (i * kSegmentMarks),
                     MarkCount(SegmentValues(reals.count, i)));
  };
  std::vector<std::size_t> list_bytes(CeilDiv(reals.count, kSegmentValues));
  const auto prepare = [&](std::int64_t i) -> std::int64_t {
    ThresholdMarks room[kSegmentMarks];
    const std::span marks(room, slot(i).size());
    Reals segment = reals;
    segment.count = SegmentValues(reals.count, i);
    segment.data =
        static_cast<std::byte*>(reals.data) + (i * kSegmentValues * ItemSize(reals.dtype));
    // Only a cancellation fails this, and the loop over the pieces reports that.
    if (!host.stream().MarkThreshold({segment, header.parameter, room}).ok()) return 0;
    list_bytes[i] = CountSent(marks) * sizeof(IndexEntry);
    if (list_bytes[i] <= marks.size_bytes()) {
      ListSent(marks, reinterpret_cast<IndexEntry*>(slot(i).data()));
    } else {
      std::ranges::copy(marks, slot(i).begin());
    }
    return static_cast<std::int64_t>(list_bytes[i]);
  };
  return EncodeSizedPieces(host, header, std::ssize(list_bytes), prepare,
                           [&](std::int64_t i, std::byte* to) {
                             if (list_bytes[i] > slot(i).size_bytes())
                               return ListSent(slot(i), reinterpret_cast<IndexEntry*>(to));
                             std::memcpy(to, slot(i).data(), list_bytes[i]);
                           });
}

}  // namespace

absl::StatusOr<double> ThresholdIn(DType dtype, double t) {
  const double rounded = VisitDType(dtype, [&]<typename T>(T) { return Cast<double>(Cast<T>(t)); });
  if (std::isfinite(rounded) && rounded > 0) return rounded;
  return InvalidArgument("t = %g is %g in %v, and must be positive and finite", t, rounded, dtype);
}

absl::StatusOr<Tensor> EncodeBitmap(const Executor& executor, const Tensor& values,
                                    const BlobHeader& header) {
  TY_ASSIGN_OR_RETURN(const BlobHeader rounded, WithRoundedThreshold(header));
  return EncodeOnDevice(
      executor, rounded, MarksType(values.element_count()).byte_size(),
      [&](std::byte* marks) { return Mark(executor, values, rounded.parameter, marks); });
}

absl::StatusOr<Tensor> DecodeBitmap(const Executor& executor, const Blob& blob,
                                    const TensorType& type) {
  TY_RETURN_IF_ERROR(blob.ExpectPayloadBytes(MarksType(type.element_count()).byte_size()));
  return Expand(executor, blob.header, blob.payload, type);
}

absl::StatusOr<Tensor> EncodeIndexList(const Executor& executor, const Tensor& values,
                                       const BlobHeader& header) {
  TY_ASSIGN_OR_RETURN(const BlobHeader rounded, WithRoundedThreshold(header));
  return (executor.placement() == Placement::kHost ? ListOnHost : ListFromDevice)(executor, values,
                                                                                  rounded);
}

absl::StatusOr<Tensor> EncodeLargestShare(const Executor& executor, const Tensor& values,
                                          const BlobHeader& header) {
  TY_RETURN_IF_ERROR(RequireFinite(executor, values));
  TY_ASSIGN_OR_RETURN(const Reals reals, executor.RealsOf(values));
  const std::int64_t wanted = std::llround(header.parameter * static_cast<double>(reals.count));
  BlobHeader chosen = header;
  TY_ASSIGN_OR_RETURN(chosen.parameter, ThresholdSending(executor.stream(), reals, wanted));
  return EncodeIndexList(executor, values, chosen);
}

absl::StatusOr<Tensor> DecodeIndexList(const Executor& executor, const Blob& blob,
                                       const TensorType& type) {
  const std::int64_t count = type.element_count();
  TY_ASSIGN_OR_RETURN(
      const Tensor marks,
      DecodePieces(executor, blob, MarksType(count), CeilDiv(count, kSegmentValues),
                   [&](std::int64_t i, std::span<const std::byte> piece, std::byte* to) {
                     return MarkSegment(
                         piece, SegmentValues(count, i),
                         reinterpret_cast<ThresholdMarks*>(to) + (i * kSegmentMarks));
                   }));
  return Expand(executor, blob.header, marks, type);
}

}  // namespace tensoryard::codec

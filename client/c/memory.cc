#include "client/c/memory.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <utility>

#include "client/c/boundary.h"
#include "client/c/values.h"

namespace tensoryard::c_client {
namespace {

absl::StatusOr<client::Array> Apply(std::string_view op, const client::Array& array,
                                    const Attributes& attributes) {
  TY_ASSIGN_OR_RETURN(const auto results, client::Call(op, {array}, attributes));
  return results[0].array;
}

std::uint64_t Magnitude(std::int64_t stride) {
  return stride < 0 ? 0 - static_cast<std::uint64_t>(stride) : stride;
}

// Copies `count` runs. Giving the compiler the common sizes spares a call for each element.
void CopyRuns(std::int64_t count, std::int64_t run_bytes, std::byte* to, std::int64_t to_stride,
              const std::byte* from, std::int64_t from_stride) {
  const auto copy = [&](auto bytes) {
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(to + (i * to_stride), from + (i * from_stride), bytes);
  };
  switch (run_bytes) {
    case 1: return copy(std::integral_constant<std::size_t, 1>());
    case 4: return copy(std::integral_constant<std::size_t, 4>());
    case 8: return copy(std::integral_constant<std::size_t, 8>());
    default: return copy(run_bytes);
  }
}

}  // namespace

absl::StatusOr<Memory> Memory::From(const ty_value& value) {
  if (!Is(ValueKind::kMemory, value))
    return InvalidArgument("needs memory, as from ty_row_major, and got %s", Describe(value));
  const std::optional<DType> dtype = DTypeFromNumber(value.dtype);
  if (!dtype) return TypeError("there is no dtype %d", value.dtype);
  if (value.rank < 0 || value.rank > TY_MAX_RANK)
    return InvalidArgument("a rank is from 0 to %d, got %d", TY_MAX_RANK, value.rank);
  TensorType type = {.dtype = *dtype, .shape = Shape(value.shape, value.shape + value.rank)};
  TY_RETURN_IF_ERROR(Validate(type));
  for (int axis = 0; axis < value.rank && type.element_count() > 0; ++axis) {
    const std::uint64_t stride = Magnitude(value.strides[axis]);
    if (value.shape[axis] == 1 || stride == 0 || std::cmp_greater_equal(stride, ItemSize(*dtype)))
      continue;
    return InvalidArgument("strides are in bytes, and %d is less than one %v", value.strides[axis],
                           *dtype);
  }
  if (type.element_count() > 0) TY_RETURN_IF_ERROR(CheckGiven(value.data, "data"));
  return Memory(std::move(type), value);
}

Memory::Memory(TensorType type, const ty_value& value)
    : type_(std::move(type)),
      data_(static_cast<std::byte*>(const_cast<void*>(value.data))),
      order_(type_.rank()),
      run_bytes_(ItemSize(type_.dtype)) {
  std::iota(order_.begin(), order_.end(), 0);
  // An axis of one element can go anywhere, so it stays where it is.
  IntList places = order_;
  std::erase_if(places, [&](std::int64_t axis) { return type_.shape[axis] == 1; });
  IntList sorted = places;
  std::ranges::stable_sort(sorted, std::greater(),
                           [&](std::int64_t axis) { return Magnitude(value.strides[axis]); });
  for (std::size_t i = 0; i < places.size(); ++i) order_[places[i]] = sorted[i];

  for (const std::int64_t axis : std::views::reverse(sorted)) {
    const Axis next = {.extent = type_.shape[axis], .stride = value.strides[axis]};
    if (axes_.empty() && next.stride == run_bytes_) {
      run_bytes_ *= next.extent;
    } else if (!axes_.empty() && next.stride == axes_.back().stride * axes_.back().extent) {
      axes_.back().extent *= next.extent;
    } else {
      axes_.push_back(next);
    }
  }
}

bool Memory::IsReordered() const { return !std::ranges::is_sorted(order_); }

template <Memory::Direction kDirection>
void Memory::Move(std::int64_t offset, std::span<std::byte> piece) const {
  const Axis fastest = axes_.empty() ? Axis{1, 0} : axes_.front();
  while (!piece.empty()) {
    const std::int64_t within_run = offset % run_bytes_;
    std::byte* at = data_ + within_run;
    for (std::int64_t run = offset / run_bytes_; const Axis& axis : axes_) {
      at += run % axis.extent * axis.stride;
      run /= axis.extent;
    }
    // This takes part of one run, or whole runs up to the end of the fastest axis.
    const std::int64_t bytes = std::min(run_bytes_ - within_run, std::ssize(piece));
    const std::int64_t left_on_axis = fastest.extent - (offset / run_bytes_ % fastest.extent);
    const std::int64_t count =
        bytes < run_bytes_ ? 1 : std::min(left_on_axis, std::ssize(piece) / bytes);
    if constexpr (kDirection == Direction::kOut) {
      CopyRuns(count, bytes, piece.data(), bytes, at, fastest.stride);
    } else {
      CopyRuns(count, bytes, at, fastest.stride, piece.data(), bytes);
    }
    offset += count * bytes;
    piece = piece.subspan(count * bytes);
  }
}

absl::StatusOr<client::Array> Memory::Put(const client::Session& session,
                                          std::string_view device) const {
  TensorType sent = type_;
  IntList restoring(order_.size());
  for (int i = 0; i < type_.rank(); ++i) {
    sent.shape[i] = type_.shape[order_[i]];
    restoring[order_[i]] = i;
  }
  const auto fill = [&](std::int64_t offset, std::span<std::byte> piece) {
    Move<Direction::kOut>(offset, piece);
    return absl::OkStatus();
  };
  const std::span<const std::byte> dense(data_, axes_.empty() ? sent.byte_size() : 0);
  TY_ASSIGN_OR_RETURN(client::Array array, axes_.empty() ? session.Put(sent, dense, device)
                                                         : session.PutPieces(sent, fill, device));
  if (!IsReordered()) return array;
  return Apply("permute_dims", array, {{"axes", restoring}});
}

absl::Status Memory::Get(client::Array array) const {
  TY_ASSIGN_OR_RETURN(const TensorType held, array.Type());
  if (held.shape != type_.shape) {
    return InvalidArgument("the array has the shape %s, and the memory for it has %s",
                           FormatShape(held.shape), FormatShape(type_.shape));
  }
  if (Promote(held.dtype, type_.dtype) != type_.dtype) {
    return TypeError("the array is %v, which memory of %v cannot hold; use the op 'convert' first",
                     held.dtype, type_.dtype);
  }
  if (held.dtype != type_.dtype) {
    TY_ASSIGN_OR_RETURN(array,
                        Apply("convert", array, {{"dtype", std::string(Name(type_.dtype))}}));
  }
  if (IsReordered()) {
    TY_ASSIGN_OR_RETURN(array, Apply("permute_dims", array, {{"axes", order_}}));
  }
  std::int64_t offset = 0;
  return array.GetPieces([&](std::span<const std::byte> piece) {
    Move<Direction::kIn>(offset, {const_cast<std::byte*>(piece.data()), piece.size()});
    offset += std::ssize(piece);
    return absl::OkStatus();
  });
}

}  // namespace tensoryard::c_client

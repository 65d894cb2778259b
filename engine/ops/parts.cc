#include "engine/ops/parts.h"

#include <algorithm>
#include <cstring>

#include "engine/backend/thresholds.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

// A new tensor that has x's values everywhere but in a slice whose steps are all 1.
absl::StatusOr<Tensor> CopyAround(const Executor& executor, const Tensor& x,
                                  const AxisSlices& slices) {
  TY_ASSIGN_OR_RETURN(Tensor copy, executor.Allocate(x.type()));
  AxisSlices slab;
  for (const std::int64_t extent : x.shape()) slab.push_back({0, extent, 1});
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t end = slices[axis].first + slices[axis].count;
    for (const AxisSlice side :
         {AxisSlice{0, slices[axis].first, 1}, AxisSlice{end, x.shape()[axis] - end, 1}}) {
      slab[axis] = side;
      TY_RETURN_IF_ERROR(executor.Assign(SliceOf(copy, slab), SliceOf(x, slab)));
    }
    slab[axis] = slices[axis];
  }
  return copy;
}

std::int64_t ReadsOfBuffer(const Expression& values, const Tensor& x) {
  return std::ranges::count(values.inputs(), x.buffer(), &Tensor::buffer);
}

// Whether writing `part` could change an element of `input` before that element has been read.
bool IsDisturbedBy(const Tensor& input, const Tensor& part) {
  return input.buffer() == part.buffer() && !input.IsSameViewAs(part) &&
         input.span().begin < part.span().end && part.span().begin < input.span().end;
}

// Computes values that read x straight into a part of x, as for `x[1:] += y`, and returns whether
// it could. Small inputs that the writing would disturb, such as a pivot's row, are first copied.
absl::StatusOr<bool> UpdateInPlace(const OpCall& call, const Tensor& x, std::int64_t count,
                                   absl::FunctionRef<Tensor(const Tensor&)> part_of,
                                   Expression& values) {
  const Executor& executor = call.executor;
  const std::int64_t reads = ReadsOfBuffer(values, x);
  // Paged values are read in parts. If a later part ran short of memory, the op would run again on
  // an x that it had already changed.
  if (reads == 0 || values.is_paged() || values.tensor() != nullptr || count == 0 ||
      values.type().element_count() != count || values.placement() != executor.placement() ||
      !call.MayChange(x, 1 + reads)) {
    return false;
  }
  const Tensor part = part_of(x);
  const auto needs_large_copy = [&](const Tensor& input) {
    return input.element_count() > count / 4 && IsDisturbedBy(input, part);
  };
  if (std::ranges::any_of(values.inputs(), needs_large_copy)) return false;
  TY_ASSIGN_OR_RETURN(Expression safe, values.WithInputs([&](const Tensor& input) {
    return IsDisturbedBy(input, part) ? executor.Copy(input, input.dtype()) : input;
  }));
  TY_ASSIGN_OR_RETURN(safe, safe.JoinConversion(executor.streams(), x.dtype()));
  TY_RETURN_IF_ERROR(safe.EvaluateInto(executor, part));
  return true;
}

std::int64_t ElementsIn(const AxisSlices& slices) {
  std::int64_t count = 1;
  for (const AxisSlice& slice : slices) count *= slice.count;
  return count;
}

// Whether the values, which need no broadcasting, replace a box that is most of x.
bool ReplacesMost(const Executor& executor, const Tensor& x, const AxisSlices& slices,
                  const Expression& values) {
  const std::int64_t count = ElementsIn(slices);
  return values.type().element_count() == count &&
         count >= std::max(x.element_count() - (x.element_count() / 4), Threshold(4 * kKiB, 2)) &&
         values.placement() == executor.placement() &&
         std::ranges::all_of(slices, [](const AxisSlice& slice) { return slice.step == 1; });
}

// Takes one pass into a new tensor, where copying x and then assigning would take two.
absl::StatusOr<Tensor> AssignToNew(const Executor& executor, const Tensor& x,
                                   const AxisSlices& slices, Expression& values) {
  TY_ASSIGN_OR_RETURN(const Expression converted,
                      values.JoinConversion(executor.streams(), x.dtype()));
  TY_ASSIGN_OR_RETURN(Tensor result, CopyAround(executor, x, slices));
  TY_RETURN_IF_ERROR(converted.EvaluateInto(executor, SliceOf(result, slices)));
  return result;
}

// Writes the values into x or a copy of it, once they no longer read x.
absl::StatusOr<Tensor> AssignFromApart(const OpCall& call, const Tensor& x, std::int64_t count,
                                       absl::FunctionRef<Tensor(const Tensor&)> part_of,
                                       Expression& values) {
  const Executor& executor = call.executor;
  // Values that are stored apart no longer hold x's buffer, which can then be changed in place.
  if (values.type().element_count() != count || values.placement() != executor.placement() ||
      ReadsOfBuffer(values, x) > 0) {
    TY_RETURN_IF_ERROR(values.Settle(executor.streams()));
    if (ReadsOfBuffer(values, x) > 0 && count < x.element_count()) {
      TY_ASSIGN_OR_RETURN(Tensor apart, executor.Copy(*values.tensor(), values.dtype()));
      values = Expression(std::move(apart));
    }
  }
  TY_ASSIGN_OR_RETURN(const Expression converted,
                      values.JoinConversion(executor.streams(), x.dtype()));
  // The values do not read what is overwritten, so the op may safely run again if it fails below.
  TY_ASSIGN_OR_RETURN(Tensor result, call.Writable(x));
  TY_RETURN_IF_ERROR(converted.EvaluateInto(executor, part_of(result)));
  return result;
}

}  // namespace

absl::StatusOr<Tensor> ViewOrElement(const Executor& executor, Tensor part) {
  if (part.rank() > 0 || part.placement() != Placement::kHost || part.is_paged()) return part;
  TY_ASSIGN_OR_RETURN(Tensor element, executor.Allocate(part.type()));
  std::memcpy(element.host_data(), part.host_data(), part.byte_size());
  return element;
}

absl::StatusOr<Tensor> AssignToPart(const OpCall& call, const Tensor& x, std::int64_t count,
                                    absl::FunctionRef<Tensor(const Tensor&)> part_of,
                                    Expression& values) {
  TY_ASSIGN_OR_RETURN(const bool is_done, UpdateInPlace(call, x, count, part_of, values));
  return is_done ? x : AssignFromApart(call, x, count, part_of, values);
}

absl::StatusOr<Tensor> AssignToSlice(const OpCall& call, const Tensor& x, const AxisSlices& slices,
                                     Expression& values) {
  const auto slice_of = [&](const Tensor& whole) { return SliceOf(whole, slices); };
  const std::int64_t count = ElementsIn(slices);
  TY_ASSIGN_OR_RETURN(const bool is_done, UpdateInPlace(call, x, count, slice_of, values));
  if (is_done) return x;
  // x cannot be changed in place if the values read its neighbours, as in a stencil, or if it is a
  // broadcast view, as a new array of zeros is.
  if (ReplacesMost(call.executor, x, slices, values) && !call.MayChange(x))
    return AssignToNew(call.executor, x, slices, values);
  return AssignFromApart(call, x, count, slice_of, values);
}

}  // namespace tensoryard

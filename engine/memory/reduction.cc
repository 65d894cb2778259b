#include "engine/memory/reduction.h"

#include <algorithm>

#include "engine/backend/reducers.h"
#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/memory/paged_passes.h"

namespace tensoryard {

absl::Status CheckTermCount(const Executor& executor, const TensorType& terms) {
  constexpr std::int64_t kTermsPerByte = 64;
  const std::int64_t limit = executor.stream().device().budget().limit();
  if (terms.element_count() / kTermsPerByte <= limit) return absl::OkStatus();
  return ResourceExhausted("%v has %d terms, and the most is %d for each byte of the memory limit",
                           terms, terms.element_count(), kTermsPerByte);
}

namespace {

// Walks the terms in their own order as far as the reduced axes can be neighbours. Sets the extents
// and the terms in `args`, and gives the order of the walk.
absl::StatusOr<AxisOrder> Arrange(const Executor& executor, const Expression& terms,
                                  const Shape& axes, ReduceArgs& args) {
  TY_ASSERT(terms.dtype() == TermDType(args.reduction, terms.dtype()));
  const Shape& shape = terms.type().shape;
  const auto is_reduced = [&](int axis) { return std::ranges::count(axes, axis) > 0; };
  AxisOrder order = terms.order();
  auto* const inner = std::find_if(order.rbegin(), order.rend(), is_reduced).base();
  auto* const reduced = std::stable_partition(order.begin(), inner, std::not_fn(is_reduced));
  if (args.reduction == Reduction::kArgMax || args.reduction == Reduction::kArgMin)
    std::sort(reduced, inner);
  args.outer = args.length = args.inner = 1;
  for (const int& axis : order)
    (&axis < reduced ? args.outer : &axis < inner ? args.length : args.inner) *= shape[axis];
  TY_RETURN_IF_ERROR(terms.Describe(executor, shape, order, args.terms));
  return order;
}

}  // namespace

absl::StatusOr<Tensor> Reduce(const Executor& executor, const Expression& terms, const Shape& axes,
                              const Totalling& totalling) {
  if (terms.is_paged()) return ReducePaged(executor, terms, axes, totalling);
  TY_RETURN_IF_ERROR(CheckTermCount(executor, terms.type()));
  TensorType type = {totalling.dtype, terms.type().shape};
  for (const std::int64_t axis : axes) type.shape[axis] = 1;
  TY_ASSIGN_OR_RETURN(const Tensor totals, executor.Allocate(type));
  ReduceArgs args;
  args.reduction = totalling.reduction;
  args.finishing = totalling.finishing;
  args.out_dtype = totalling.dtype;
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(totals));
  TY_ASSIGN_OR_RETURN(const AxisOrder order, Arrange(executor, terms, axes, args));
  TY_RETURN_IF_ERROR(executor.stream().Reduce(args));
  return totals.View(type.shape, StridesInOrder(type.shape, order));
}

absl::StatusOr<UnfinishedTotals> ReducePartly(const Executor& host, const Expression& terms,
                                              const Shape& axes, Reduction reduction) {
  TY_RETURN_IF_ERROR(CheckTermCount(host, terms.type()));
  Shape shape = terms.type().shape;
  for (const std::int64_t axis : axes) shape[axis] = 1;
  const std::int64_t count = ElementCount(shape);
  TY_ASSIGN_OR_RETURN(const Tensor memory, host.AllocateBytes(count * PartialTotals::kStateBytes));
  ReduceArgs args;
  args.reduction = reduction;
  args.out_dtype = DType::kComplex128;
  args.out = memory.host_data();
  args.stops_short = true;
  TY_ASSIGN_OR_RETURN(const AxisOrder order, Arrange(host, terms, axes, args));
  TY_RETURN_IF_ERROR(host.stream().Reduce(args));
  return UnfinishedTotals{.memory = memory,
                          .totals = {reduction, terms.dtype(), count, args.length, args.out},
                          .strides = StridesInOrder(shape, order)};
}

absl::StatusOr<Tensor> Scan(const Executor& executor, const Expression& terms, int axis,
                            const Totalling& totalling) {
  if (terms.is_paged()) {
    TY_ASSIGN_OR_RETURN(const Expression resident, Resident(executor, terms));
    return Scan(executor, resident, axis, totalling);
  }
  const TensorType type = {totalling.dtype, terms.type().shape};
  TY_ASSIGN_OR_RETURN(const Tensor totals, executor.Allocate(type));
  ReduceArgs args;
  args.reduction = totalling.reduction;
  args.out_dtype = totalling.dtype;
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(totals));
  TY_ASSIGN_OR_RETURN(const AxisOrder order, Arrange(executor, terms, {axis}, args));
  TY_RETURN_IF_ERROR(executor.stream().Scan(args));
  return totals.View(type.shape, StridesInOrder(type.shape, order));
}

}  // namespace tensoryard

#include "engine/memory/paged_passes.h"

#include <algorithm>

#include "engine/memory/paging.h"

namespace tensoryard {
namespace {

// Nothing if the pass is better off going part by part.
absl::StatusOr<std::optional<Expression>> WholeIfItFits(const Executor& executor,
                                                        const Expression& values) {
  const auto fits = [&](const Tensor& input) { return IsWorthTakingWhole(executor, input); };
  if (!std::ranges::all_of(values.inputs(), fits)) return std::nullopt;
  absl::StatusOr<Expression> whole = Resident(executor, values);
  if (absl::IsResourceExhausted(whole.status())) return std::nullopt;
  return whole;
}

absl::StatusOr<Expression> ReadOnce(const Executor& executor, const Expression& values) {
  return values.WithInputs([&](const Tensor& input) { return ReadOnce(executor, input); });
}

// The largest paged input, in the shape of the values. Nothing if that is no more than a part.
std::optional<Tensor> OversizedInput(const Executor& executor, const Expression& values) {
  const auto paged_bytes = [](const Tensor& x) { return x.is_paged() ? DistinctBytes(x) : 0; };
  const Tensor& largest = *std::ranges::max_element(values.inputs(), {}, paged_bytes);
  if (paged_bytes(largest) <= PartBytes(executor)) return std::nullopt;
  return largest.BroadcastTo(values.type().shape);
}

absl::Status FillByHalves(const Executor& executor, const Expression& values, const Tensor& to,
                          absl::FunctionRef<absl::Status(const Expression&, const Tensor&)> fill) {
  const std::optional<Tensor> input = OversizedInput(executor, values);
  if (!input) {
    TY_ASSIGN_OR_RETURN(const Expression part, ReadOnce(executor, values));
    return fill(part, to);
  }
  const int axis = OutermostAxis(*input).value_or(0);
  const int axis_of_to = axis + to.rank() - input->rank();
  const std::int64_t end = input->shape()[axis];
  TY_RETURN_IF_ERROR(
      FillByHalves(executor, values.Part(axis, 0, end / 2), to.Part(axis_of_to, 0, end / 2), fill));
  return FillByHalves(executor, values.Part(axis, end / 2, end), to.Part(axis_of_to, end / 2, end),
                      fill);
}

class ReductionByHalves {
 public:
  ReductionByHalves(const Executor& host, const Shape& axes, const Totalling& totalling)
      : host_(host), axes_(axes), totalling_(totalling) {}

  // `totals` has the shape of the terms, but for length 1 on the reduced axes.
  absl::Status Fill(const Expression& terms, const Tensor& totals) const {
    const std::optional<Tensor> input = OversizedInput(host_, terms);
    if (!input) {
      TY_ASSIGN_OR_RETURN(const Expression part, ReadOnce(host_, terms));
      TY_ASSIGN_OR_RETURN(const Tensor found, Reduce(host_, part, axes_, totalling_));
      return host_.Assign(totals, found);
    }
    int axis = OutermostAxis(*input).value_or(0);
    if (IsReduced(axis)) {
      if (totals.element_count() * PartialTotals::kStateBytes <= PartBytes(host_))
        return FillByMerging(terms, totals);
      // Each level of the merging holds a state for every total, so take fewer totals at a time.
      axis = OutermostAxis(totals).value_or(0);
    }
    const std::int64_t end = totals.shape()[axis];
    TY_RETURN_IF_ERROR(Fill(terms.Part(axis, 0, end / 2), totals.Part(axis, 0, end / 2)));
    return Fill(terms.Part(axis, end / 2, end), totals.Part(axis, end / 2, end));
  }

 private:
  bool IsReduced(int axis) const { return std::ranges::count(axes_, axis) > 0; }

  absl::Status FillByMerging(const Expression& terms, const Tensor& totals) const {
    TY_ASSIGN_OR_RETURN(const UnfinishedTotals merged, Merged(terms));
    TY_ASSIGN_OR_RETURN(const Tensor found, host_.Allocate(totals.type()));
    TY_RETURN_IF_ERROR(host_.stream().FinishTotals(merged.totals, totalling_.finishing,
                                                   found.dtype(), found.host_data()));
    return host_.Assign(totals, found.View(found.shape(), merged.strides));
  }

  // The reduced axis to halve. An index counts through the axes in row-major order, so for one of
  // those it is the first that can be halved.
  std::optional<int> AxisToHalve(const Tensor& input) const {
    const bool counts =
        totalling_.reduction == Reduction::kArgMax || totalling_.reduction == Reduction::kArgMin;
    std::optional<int> chosen;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (!IsReduced(axis) || input.shape()[axis] < 2) continue;
      if (counts) return axis;
      if (!chosen || std::abs(input.strides()[axis]) > std::abs(input.strides()[*chosen]))
        chosen = axis;
    }
    return chosen;
  }

  absl::StatusOr<UnfinishedTotals> Merged(const Expression& terms) const {
    const std::optional<Tensor> input = OversizedInput(host_, terms);
    const std::optional<int> axis = input ? AxisToHalve(*input) : std::nullopt;
    if (!axis) {
      TY_ASSIGN_OR_RETURN(const Expression part, ReadOnce(host_, terms));
      return ReducePartly(host_, part, axes_, totalling_.reduction);
    }
    const std::int64_t end = terms.type().shape[*axis];
    TY_ASSIGN_OR_RETURN(UnfinishedTotals first, Merged(terms.Part(*axis, 0, end / 2)));
    TY_ASSIGN_OR_RETURN(const UnfinishedTotals second, Merged(terms.Part(*axis, end / 2, end)));
    TY_RETURN_IF_ERROR(host_.stream().MergeTotals(first.totals, second.totals.states));
    first.totals.length += second.totals.length;
    return first;
  }

  const Executor& host_;
  const Shape& axes_;
  const Totalling& totalling_;
};

}  // namespace

absl::StatusOr<Expression> Resident(const Executor& executor, const Expression& values) {
  return values.WithInputs([&](const Tensor& input) { return Resident(executor, input); });
}

absl::Status FillFromPaged(
    const Executor& executor, const Expression& values, const Tensor& to,
    absl::FunctionRef<absl::Status(const Expression& values, const Tensor& to)> fill) {
  TY_ASSIGN_OR_RETURN(const std::optional<Expression> whole, WholeIfItFits(executor, values));
  return whole ? fill(*whole, to) : FillByHalves(executor, values, to, fill);
}

absl::StatusOr<Tensor> ReducePaged(const Executor& executor, const Expression& terms,
                                   const Shape& axes, const Totalling& totalling) {
  TY_ASSIGN_OR_RETURN(std::optional<Expression> whole, WholeIfItFits(executor, terms));
  if (whole) {
    absl::StatusOr<Tensor> totals = Reduce(executor, *whole, axes, totalling);
    if (!absl::IsResourceExhausted(totals.status())) return totals;
    whole.reset();
  }
  // Parts are checked one by one, so what a broadcast adds to the whole needs its own check.
  std::int64_t most_stored = 1;
  for (const Tensor& input : terms.inputs())
    most_stored = std::max(most_stored, DistinctBytes(input) / ItemSize(input.dtype()));
  const std::int64_t parts = CeilDiv(most_stored, MemoryCapacity(executor));
  TY_RETURN_IF_ERROR(
      CheckTermCount(executor, {terms.dtype(), {terms.type().element_count() / parts}}));
  const Executor host = executor.OnHost();
  TensorType type = {totalling.dtype, terms.type().shape};
  for (const std::int64_t axis : axes) type.shape[axis] = 1;
  TY_ASSIGN_OR_RETURN(const Tensor memory, host.Allocate(type));
  const Tensor totals = memory.View(type.shape, StridesInOrder(type.shape, terms.order()));
  TY_RETURN_IF_ERROR(ReductionByHalves(host, axes, totalling).Fill(terms, totals));
  return totals.PlacedOn(executor.placement());
}

}  // namespace tensoryard

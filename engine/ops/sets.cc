#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

// Of a vector. Complex numbers go by their real parts, and then by their imaginary ones.
Term SortedOrder(Composer& c, const Term& x) {
  if (!IsComplex(x.dtype())) return c("argsort", {x});
  const Term by_imag = c("argsort", {c("imag", {x})});
  return c("gather", {by_imag, c("argsort", {c("gather", {c("real", {x}), by_imag})})});
}

// Whether each value of a sorted vector differs from the one before. Every NaN does.
Term StartsRun(Composer& c, const Term& sorted) {
  const Term later = c("not_equal", {c.Slice(sorted, 0, 1), c.Slice(sorted, 0, 0, -1)});
  return c.Concat({c.Full({std::min<std::int64_t>(sorted.extent(0), 1)}, 1, DType::kBool), later},
                  0);
}

Term Positions(Composer& c, const Term& mask) { return c.At(c("nonzero", {mask}), 0, 0); }

// For each value, the number of its run.
Term RunNumbers(Composer& c, const Term& order, const Term& starts_run) {
  return c("scatter",
           {order, c("subtract", {c("cumulative_sum", {starts_run}), c.Index(1)}), order});
}

Term SortedFlat(Composer& c, const Term& x) {
  const Term flat = c.Flat(x);
  return IsComplex(flat.dtype()) ? c("gather", {flat, SortedOrder(c, flat)}) : c("sort", {flat});
}

Term RunLengths(Composer& c, const Term& starts, std::int64_t total) {
  return c("diff", {c.Concat({starts, c.Flat(c.Index(total))}, 0)});
}

Terms UniqueValues(Composer& c, const Terms& x, const Settings& /*settings*/) {
  const Term sorted = SortedFlat(c, x[0]);
  return {c("gather", {sorted, Positions(c, StartsRun(c, sorted))})};
}

Terms UniqueCounts(Composer& c, const Terms& x, const Settings& /*settings*/) {
  const Term sorted = SortedFlat(c, x[0]);
  const Term starts = Positions(c, StartsRun(c, sorted));
  return {c("gather", {sorted, starts}), RunLengths(c, starts, sorted.extent(0))};
}

Terms UniqueAll(Composer& c, const Terms& x, const Settings& /*settings*/) {
  const Term flat = c.Flat(x[0]);
  const Term order = SortedOrder(c, flat);
  const Term sorted = c("gather", {flat, order});
  const Term starts_run = StartsRun(c, sorted);
  const Term starts = Positions(c, starts_run);
  return {c("gather", {sorted, starts}), c("gather", {order, starts}),
          c.Reshape(RunNumbers(c, order, starts_run), x[0].shape()),
          RunLengths(c, starts, flat.extent(0))};
}

// Sorts both together, and marks the runs that have a member in them.
Term ComplexIsIn(Composer& c, const Terms& x) {
  const std::int64_t count = x[0].type.element_count();
  const Term both = c.Concat({c.Flat(x[0]), c.Flat(x[1])}, 0);
  const Term order = SortedOrder(c, both);
  const Term runs = RunNumbers(c, order, StartsRun(c, c("gather", {both, order})));
  const Term is_member = c("scatter", {c.Full(both.shape(), 0, DType::kBool),
                                       c.Scalar(1, DType::kBool), c.Slice(runs, 0, count)});
  return c.Reshape(c("gather", {is_member, c.Slice(runs, 0, 0, count)}), x[0].shape());
}

absl::StatusOr<ResultTypes> IsInRule(OperandTypes operands, const Settings& /*settings*/) {
  return ResultTypes{TensorType{DType::kBool, operands[0].shape}};
}

absl::StatusOr<Tensors> RunIsIn(const OpCall& call) {
  Composer c(call.executor);
  const Terms x = {c.Given(call.operands[0]), c.Given(call.operands[1])};
  if (IsComplex(x[0].dtype()) || IsComplex(x[1].dtype()))
    return OneResult(c.Stored(ComplexIsIn(c, x)));
  TY_ASSIGN_OR_RETURN(const Tensor members, c.Stored(SortedFlat(c, x[1])));
  return OneResult(LookUp(call.executor, SearchArgs::Answer::kMember, members, call.operands[0]));
}

double CostOfLookingUp(OperandTypes /*operands*/) { return 20; }

}  // namespace

std::vector<Op> SetOps() {
  return {
      {.info = {"unique_values", "The distinct values, ascending. Each NaN is distinct.", {"x"}},
       .compose = UniqueValues,
       .family = "unique"},
      {.info = {"unique_all",
                "Those, where each first occurs, which each element is, and how often each occurs.",
                {"x"}},
       .compose = UniqueAll,
       .results = {"values", "indices", "inverse_indices", "counts"},
       .family = "unique"},
      {.info = {"unique_counts", "The distinct values, and how often each occurs.", {"x"}},
       .compose = UniqueCounts,
       .results = {"values", "counts"},
       .family = "unique"},
      {.info = {"isin", "Whether each value of x is among the members.", {"x", "members"}},
       .rule = IsInRule,
       .run = RunIsIn,
       .cost_per_element = CostOfLookingUp,
       .family = "isin"},
  };
}

}  // namespace tensoryard

// A sparse vector is two dense ones, of its values and of its indices. The indices are checked as
// they are read.

#include "engine/ops/composer.h"
#include "engine/ops/sparse_operands.h"

namespace tensoryard {
namespace {

// A sparse vector is a matrix of one row.
Terms SparseDot(Composer& c, const Terms& x, const Settings& /*settings*/) {
  c.RequireRank(x[2], 1, 1);
  const Term pointers =
      c("arange", {c.Index(0), c.Index(x[0].extent(0))}, {{"count", std::int64_t{2}}});
  return {c.At(c("csr_matmul", {x[0], x[1], pointers, x[2]}), 0, 0)};
}

Terms SparseAxpy(Composer& c, const Terms& x, const Settings& settings) {
  c.Fail(CheckSparseVector(x[0].type, x[1].type));
  return {c("scatter_add",
            {c("scal", {x[0]}, {{"alpha", settings.Get<Complex<double>>("alpha")}}), x[1], x[2]})};
}

Terms SparseAsum(Composer& c, const Terms& x, const Settings& /*settings*/) {
  c.Fail(CheckSparseVector(x[0].type, x[1].type));
  // Entries with one index are one element. Where they fill enough of a vector, that adds them up.
  const std::int64_t room = 8 * x[1].type.element_count();
  const Term indices = c.Convert(x[1], DType::kInt64);
  const Term outside = c("logical_or", {c("less", {indices, c.Index(0)}),
                                        c("greater_equal", {indices, c.Index(room)})});
  if (room > 0 && !c.Peek(outside).value_or(true)) {
    const Term zeros = c.Full({c.Read<std::int64_t>(c("max", {indices})) + 1}, 0, x[0].dtype());
    return {c("asum", {c("scatter_add", {x[0], indices, zeros})})};
  }
  const Terms unique = c.All("unique_all", {x[1]});
  return {
      c("asum", {c("scatter_add", {x[0], unique[2], c.Full(unique[0].shape(), 0, x[0].dtype())})})};
}

}  // namespace

std::vector<Op> SparseVectorOps() {
  return {
      {.info = {"sparse_dot",
                "The dot product of a sparse vector and y.",
                {"values", "indices", "y"}},
       .compose = SparseDot},
      {.info = {"sparse_axpy",
                "alpha times a sparse vector, plus y.",
                {"values", "indices", "y"},
                {Defaulted("alpha", Complex<double>{1, 0}, "The factor.")}},
       .compose = SparseAxpy},
      {.info = {"sparse_asum", "asum of a sparse vector.", {"values", "indices"}},
       .compose = SparseAsum},
  };
}

}  // namespace tensoryard

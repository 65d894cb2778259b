#include "engine/ops/matrix_stacks.h"

namespace tensoryard {
namespace {

ResultNames EigenNames(const Settings& settings) {
  static constexpr std::array<std::string_view, 2> kNames = {"eigenvalues", "eigenvectors"};
  return std::span(kNames).first(settings.Get<bool>("vectors") ? 2 : 1);
}

template <bool kHermitian>
absl::StatusOr<ResultTypes> EigenRule(OperandTypes operands, const Settings& settings) {
  const Shape& shape = operands[0].shape;
  TY_ASSIGN_OR_RETURN(DType dtype, SquareDType(operands[0]));
  if (!kHermitian) dtype = Promote(dtype, DType::kComplex64);
  ResultTypes types = {Stacked(shape, kHermitian ? ComponentType(dtype) : dtype, {shape.back()})};
  if (settings.Get<bool>("vectors")) types.push_back(TensorType{dtype, shape});
  return types;
}

template <bool kHermitian>
absl::StatusOr<Tensors> RunEigen(const OpCall& call) {
  const Executor& host = call.executor;
  const std::int64_t n = call.operands[0].shape().back();
  TY_ASSIGN_OR_RETURN(Tensors results, AllocateResults(call));
  if (results[0].element_count() == 0) return results;
  TY_ASSIGN_OR_RETURN(const Tensor a,
                      FiniteColumns(host, call.operands[0], FactorDType(call.operands[0].dtype())));
  TY_ASSIGN_OR_RETURN(const bool converged,
                      host.stream().Eigen({a.dtype(), kHermitian, MatrixCount(a), n, a.host_data(),
                                           results[0].host_data(),
                                           results.size() > 1 ? results[1].host_data() : nullptr}));
  if (!converged) return NotFactorable("the eigenvalues did not converge");
  if (results.size() > 1) results[1] = results[1].Transposed();
  return results;
}

}  // namespace

std::vector<Op> EigenvalueOps() {
  const AttributeSpec vectors =
      Defaulted("vectors", true, "Also give the eigenvectors, as columns.");
  std::vector<Op> ops = {
      {.info = {"eigh",
                "The ascending eigenvalues of a Hermitian matrix, from its lower triangle.",
                {"a"},
                {vectors}},
       .rule = EigenRule<true>,
       .run = RunEigen<true>,
       .result_names = EigenNames,
       .runs_on_host = true},
      {.info =
           {"eig", "The eigenvalues of any square matrix, as complex numbers.", {"a"}, {vectors}},
       .rule = EigenRule<false>,
       .run = RunEigen<false>,
       .result_names = EigenNames,
       .runs_on_host = true},
  };
  for (Op& op : ops) op.cost_per_element = CostOfFactoring;
  return ops;
}

}  // namespace tensoryard

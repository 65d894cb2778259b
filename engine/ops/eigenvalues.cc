#include "engine/ops/matrix_stacks.h"

namespace tensoryard {
namespace {

ResultNames EigenResults(ResultNames all, const Settings& settings) {
  return all.first(settings.Get<bool>("vectors") ? 2 : 1);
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
  const Executor& executor = call.executor;
  const std::int64_t n = call.operands[0].shape().back();
  TY_ASSIGN_OR_RETURN(Tensors results, AllocateResults(call));
  if (results[0].element_count() == 0) return results;
  TY_ASSIGN_OR_RETURN(const Tensor a, FiniteColumns(executor, call.operands[0],
                                                    FactorDType(call.operands[0].dtype())));
  EigenArgs args = {
      .dtype = a.dtype(), .is_hermitian = kHermitian, .batch = MatrixCount(a), .n = n};
  TY_ASSIGN_OR_RETURN(args.a, executor.Data(a));
  TY_ASSIGN_OR_RETURN(args.values, executor.Data(results[0]));
  if (results.size() > 1) {
    TY_ASSIGN_OR_RETURN(args.vectors, executor.Data(results[1]));
  }
  TY_ASSIGN_OR_RETURN(const FirstFailure failure, executor.stream().Eigen(args));
  if (failure) return NotFactorable(a.shape(), *failure, "has eigenvalues that did not converge");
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
       .results = {"eigenvalues", "eigenvectors"},
       .chosen_results = EigenResults},
      {.info =
           {"eig", "The eigenvalues of any square matrix, as complex numbers.", {"a"}, {vectors}},
       .rule = EigenRule<false>,
       .run = RunEigen<false>,
       .results = {"eigenvalues", "eigenvectors"},
       .chosen_results = EigenResults},
  };
  for (Op& op : ops) op.cost_per_element = CostOfFactoring;
  return ops;
}

}  // namespace tensoryard

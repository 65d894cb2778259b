#include "engine/ops/registry.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_join.h"
#include "engine/core/status.h"
#include "engine/memory/paging.h"
#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

std::string_view NameOf(const Op& op) { return op.info.name; }

absl::Status CheckOperandCount(const OpInfo& info, std::size_t count) {
  const std::string_view last = info.operands.back();
  const std::size_t fewest = info.operands.size() - (last.ends_with('?') ? 1 : 0);
  if (count >= fewest && (count <= info.operands.size() || last.ends_with("..."))) {
    return absl::OkStatus();
  }
  return InvalidArgument("takes the operands (%s), got %d", absl::StrJoin(info.operands, ", "),
                         count);
}

}  // namespace

std::span<const Op> AllOps() {
  static const auto& ops = *[] {
    auto* all = new std::vector<Op>;
    for (const auto family : {ArrangementOps,   BlasOps,
                              CompressionOps,   CreationOps,
                              DecompositionOps, EigenvalueOps,
                              ElementwiseOps,   FactorizationOps,
                              FourierOps,       IndexingOps,
                              LinearAlgebraOps, JoiningOps,
                              ManipulationOps,  NormOps,
                              ProductOps,       RandomOps,
                              ReductionOps,     SearchingOps,
                              SetOps,           SlicingOps,
                              SortingOps,       SparseVectorOps,
                              StatisticsOps,    SystemOps,
                              QuantizedOps,     BinOps,
                              CorrelationOps,   SoftmaxOps,
                              StridedOps,       SparseMatrixOps,
                              SparsePackingOps, SparseSvdOps,
                              MaskingOps,       ReinterpretingOps,
                              RollingOps,       ScatteredTotalOps,
                              SegmentOps}) {
      std::ranges::move(family(), std::back_inserter(*all));
    }
    for (Op& op : *all) {
      op.info.results.assign(op.results.begin(), op.results.end());
      op.info.family = op.family;
    }
    std::ranges::sort(*all, {}, NameOf);
    return all;
  }();
  return ops;
}

absl::StatusOr<BoundOp> BoundOp::Create(std::string_view name, Attributes attributes,
                                        std::size_t operand_count) {
  const std::span<const Op> ops = AllOps();
  const auto op = std::ranges::lower_bound(ops, name, {}, NameOf);
  if (op == ops.end() || op->info.name != name) {
    return absl::UnimplementedError(absl::StrFormat("there is no op %s", Quoted(name)));
  }
  if (const absl::Status count = CheckOperandCount(op->info, operand_count); !count.ok()) {
    return WithContext(name, count);
  }
  absl::StatusOr<Settings> settings = Settings::Bind(op->info.attributes, std::move(attributes));
  if (!settings.ok()) return WithContext(name, settings.status());
  return BoundOp(*op, *std::move(settings));
}

ResultNames BoundOp::result_names() const {
  if (op_->chosen_results == nullptr) return op_->results;
  return op_->chosen_results(op_->results, settings_);
}

absl::Status BoundOp::ExpectResults(std::size_t count) const {
  if (count == result_names().size()) return absl::OkStatus();
  return InvalidArgument("%s: gives the results (%s), and got handles for %d", name(),
                         absl::StrJoin(result_names(), ", "), count);
}

absl::StatusOr<ResultTypes> BoundOp::Rule(OperandTypes operands) const {
  absl::StatusOr<ResultTypes> results =
      op_->rule != nullptr ? op_->rule(operands, settings_)
      : op_->function      ? ElementwiseRule(*op_->function, operands)
                           : Composer().Types(*op_, operands, settings_, result_names().size());
  if (!results.ok()) return WithContext(name(), results.status());
  for (const std::optional<TensorType>& type : *results) {
    if (!type) continue;
    if (const absl::Status valid = Validate(*type); !valid.ok()) return WithContext(name(), valid);
  }
  return results;
}

double BoundOp::Cost(OperandTypes operands, const ResultTypes& results) const {
  if (op_->cost_of_part != nullptr)
    return op_->cost_of_part(operands, results[0].value_or(TensorType()), settings_);
  if (op_->compose != nullptr && op_->cost_per_element == nullptr) {
    Composer composer;
    composer.Types(*op_, operands, settings_, results.size()).IgnoreError();
    return composer.cost();
  }
  double elements = 0;
  for (const TensorType& type : operands) elements += static_cast<double>(type.element_count());
  for (const std::optional<TensorType>& type : results) {
    if (!type) return std::numeric_limits<double>::infinity();
    elements += static_cast<double>(type->element_count());
  }
  return op_->cost_per_element == nullptr ? elements : elements * op_->cost_per_element(operands);
}

absl::StatusOr<Tensors> BoundOp::Run(Streams& streams, std::span<const Tensor> operands,
                                     const ResultTypes& results, bool may_consume) const {
  if (op_->fuses) {
    Expressions expressions(operands.begin(), operands.end());
    return RunFused(streams, expressions, results);
  }
  TY_ASSIGN_OR_RETURN(const Executor executor, Executor::Create(streams, PlacementFor(operands)));
  const bool pages = op_->pages || op_->is_view || op_->compose != nullptr;
  if (pages || std::ranges::none_of(operands, &Tensor::is_paged))
    return RunNamed({executor, operands, settings_, results, may_consume});
  Tensors residents;
  for (const Tensor& operand : operands) {
    absl::StatusOr<Tensor> resident = Resident(executor, operand);
    if (!resident.ok()) return WithContext(name(), resident.status());
    residents.push_back(*std::move(resident));
  }
  // These are second references to the operands that were not paged, so none may be overwritten.
  return RunNamed({executor, residents, settings_, results});
}

absl::StatusOr<Tensors> BoundOp::RunFused(Streams& streams, std::span<Expression> operands,
                                          const ResultTypes& results) const {
  TY_ASSIGN_OR_RETURN(const Executor executor, Executor::Create(streams, PlacementFor(operands)));
  return RunNamed({executor, {}, settings_, results, /*may_consume=*/true, operands});
}

absl::StatusOr<Tensors> BoundOp::RunNamed(const OpCall& call) const {
  const bool is_on_accelerator = call.executor.placement() != Placement::kHost;
  if (is_on_accelerator) call.executor.streams().EnterOp(name());
  absl::StatusOr<Tensors> tensors = RunHere(call);
  if (is_on_accelerator) call.executor.streams().LeaveOp();
  if (is_on_accelerator && absl::IsUnimplemented(tensors.status()) && !op_->fuses)
    tensors = RunOnHost(call);
  if (!tensors.ok()) tensors = WithContext(name(), tensors.status());
  return tensors;
}

absl::StatusOr<Tensors> BoundOp::RunHere(const OpCall& call) const {
  if (op_->compose != nullptr) return Composer(call.executor).Run(*op_, call);
  if (!is_elementwise()) return op_->run(call);
  const absl::StatusOr<Expression> result = ElementwiseExpression(function(), call);
  TY_RETURN_IF_ERROR(result.status());
  return OneResult(result->Evaluate(call.executor, call.expressions));
}

absl::StatusOr<Tensors> BoundOp::RunOnHost(const OpCall& call) const {
  const Executor host = call.executor.OnHost();
  Tensors operands;
  for (const Tensor& operand : call.operands) {
    TY_ASSIGN_OR_RETURN(const Tensor on_host, host.ToHost(operand));
    operands.push_back(on_host.PlacedOn(Placement::kHost));
  }
  TY_ASSIGN_OR_RETURN(Tensors results, RunHere({host, operands, settings_, call.result_types}));
  for (Tensor& result : results) result = result.PlacedOn(call.executor.placement());
  return results;
}

bool BoundOp::is_elementwise() const {
  return op_->function &&
         (op_->function != ScalarFunction::kConvert || !settings_.Get<bool>("saturate"));
}

absl::StatusOr<Expression> BoundOp::Pending(Streams& streams, std::span<Expression> operands,
                                            const ResultTypes& results) const {
  const absl::StatusOr<Executor> executor = Executor::Create(streams, PlacementFor(operands));
  absl::StatusOr<Expression> result =
      executor.ok()
          ? ElementwiseExpression(
                function(), {*executor, {}, settings_, results, /*may_consume=*/true, operands})
          : executor.status();
  if (!result.ok()) result = WithContext(name(), result.status());
  return result;
}

std::optional<Expression> BoundOp::PendingAtNoCost(std::span<const Expression> operands,
                                                   const ResultTypes& results) const {
  const TensorType type = results[0].value_or(TensorType());
  if (function() == ScalarFunction::kConvert) return operands[0].Converted(type.dtype);
  const auto is_repeated = [&](const Expression& operand) {
    return operand.tensor() == nullptr && operand.type().element_count() != type.element_count();
  };
  const bool checks_exponents = function() == ScalarFunction::kPow && IsSignedInteger(type.dtype);
  if (checks_exponents || std::ranges::any_of(operands, is_repeated)) return std::nullopt;
  return Expression::Apply(function(), operands);
}

}  // namespace tensoryard

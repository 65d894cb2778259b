#include "engine/ops/registry.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_join.h"
#include "engine/core/status.h"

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
    for (const auto family :
         {CompressionOps, ElementwiseOps, FactorizationOps, ManipulationOps, ProductOps}) {
      std::ranges::move(family(), std::back_inserter(*all));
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
  static constexpr std::array<std::string_view, 1> kOne = {"result"};
  return op_->result_names == nullptr ? kOne : op_->result_names(settings_);
}

absl::Status BoundOp::ExpectResults(std::size_t count) const {
  if (count == result_names().size()) return absl::OkStatus();
  return InvalidArgument("%s: gives the results (%s), and got handles for %d", name(),
                         absl::StrJoin(result_names(), ", "), count);
}

absl::StatusOr<ResultTypes> BoundOp::Rule(OperandTypes operands) const {
  absl::StatusOr<ResultTypes> results = op_->rule(operands, settings_);
  if (!results.ok()) return WithContext(name(), results.status());
  for (const std::optional<TensorType>& type : *results) {
    if (!type) continue;
    if (const absl::Status valid = Validate(*type); !valid.ok()) return WithContext(name(), valid);
  }
  return results;
}

double BoundOp::Cost(OperandTypes operands, const ResultTypes& results) const {
  double elements = 0;
  for (const TensorType& type : operands) elements += static_cast<double>(type.element_count());
  for (const std::optional<TensorType>& type : results) {
    if (!type) return std::numeric_limits<double>::infinity();
    elements += static_cast<double>(type->element_count());
  }
  return op_->cost_per_element == nullptr ? elements : elements * op_->cost_per_element(operands);
}

absl::StatusOr<Tensors> BoundOp::Run(Streams& streams, std::span<const Tensor> operands,
                                     const ResultTypes& results) const {
  TY_ASSIGN_OR_RETURN(const Executor executor, Executor::Create(streams, PlacementFor(operands)));
  absl::StatusOr<Tensors> tensors = op_->run(
      {.executor = executor, .operands = operands, .settings = settings_, .result_types = results});
  if (!tensors.ok()) return WithContext(name(), tensors.status());
  return tensors;
}

Placement PlacementFor(std::span<const Tensor> operands) {
  const auto found = std::ranges::find(operands, Placement::kAccelerator, &Tensor::placement);
  return found == operands.end() ? Placement::kHost : Placement::kAccelerator;
}

}  // namespace tensoryard

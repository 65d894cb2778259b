#include "engine/program/plan.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard::program {
namespace {

using Types = absl::InlinedVector<TensorType, 3>;

bool TakesOperandOf(DType declared, DType given) {
  if (IsComplex(declared) || Promote(declared, given) == declared) return true;
  return IsRealFloat(declared) && !IsComplex(given);
}

absl::Status CheckCondition(const TensorType& flag) {
  if (flag.element_count() == 1) return absl::OkStatus();
  return InvalidArgument("a condition must have one element, got %v", flag);
}

absl::Status CheckSameTypes(std::string_view problem, std::span<const TensorType> one,
                            std::span<const TensorType> other) {
  const auto [first, second] = std::ranges::mismatch(one, other);
  if (first == one.end()) return absl::OkStatus();
  return InvalidArgument("%s: value %d is %v and then %v", problem, first - one.begin(), *first,
                         *second);
}

class Planner {
 public:
  Planner(const Program& program, const Stream& host)
      : program_(program), host_(host), slots_(program.slot_count) {
    plan_.ops.resize(program.statement_count);
  }

  absl::StatusOr<Plan> Run(std::span<const TensorType> inputs) && {
    TY_RETURN_IF_ERROR(Visit(program_.body, inputs));
    for (const Use& use : program_.body.results) plan_.results.push_back(slots_[use.slot].type);
    return std::move(plan_);
  }

 private:
  struct Known {
    std::optional<TensorType> type;
    // The work of a result that is left for its readers to compute.
    double deferred_cost = 0;
  };

  template <typename Range>
  void Define(const Slots& slots, const Range& types, double deferred_cost = 0) {
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] != kUnread) slots_[slots[i]] = {types[i], deferred_cost};
    }
  }

  // Nothing if one of them depends on the data.
  std::optional<Types> TypesOf(const Uses& uses) const {
    Types types;
    for (const Use& use : uses) {
      const std::optional<TensorType>& type = slots_[use.slot].type;
      if (!type) return std::nullopt;
      types.push_back(*type);
    }
    return types;
  }

  absl::StatusOr<Types> RequireTypes(const Statement& owner, const Uses& uses) const {
    if (std::optional<Types> types = TypesOf(uses)) return *std::move(types);
    return program_.At(owner, InvalidArgument("a loop or a branch cannot pass on a value whose "
                                              "shape depends on the data"));
  }

  absl::Status Visit(const Block& block, std::span<const TensorType> arguments) {
    Define(block.parameters, arguments);
    for (const Statement& statement : block.statements) {
      TY_RETURN_IF_ERROR(host_.CancellationStatus());
      TY_RETURN_IF_ERROR(Visit(statement));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Types> ResultsOf(const Statement& owner, std::size_t block,
                                  std::span<const TensorType> arguments) {
    TY_RETURN_IF_ERROR(Visit(owner.blocks[block], arguments));
    return RequireTypes(owner, owner.blocks[block].results);
  }

  absl::Status Visit(const Statement& statement) {
    if (statement.kind == Statement::Kind::kOp) return VisitOp(statement);
    if (statement.kind == Statement::Kind::kConstant) {
      Define(statement.results, std::span(&program_.constants[statement.constant].type(), 1));
      return absl::OkStatus();
    }
    TY_ASSIGN_OR_RETURN(const Types operands, RequireTypes(statement, statement.operands));
    TY_ASSIGN_OR_RETURN(const Types results, statement.kind == Statement::Kind::kBranch
                                                 ? VisitBranch(statement, operands)
                                                 : VisitLoop(statement, operands));
    Define(statement.results, results);
    return absl::OkStatus();
  }

  absl::Status VisitOp(const Statement& statement) {
    const std::optional<Types> operands = TypesOf(statement.operands);
    if (!operands) {
      Define(statement.results, ResultTypes(statement.results.size()));
      return absl::OkStatus();
    }
    absl::StatusOr<ResultTypes> results = OpOf(statement).Rule(*operands);
    if (!results.ok()) return program_.At(statement, results.status());
    Plan::Op& planned = plan_.ops[statement.number];
    planned = {.results = *results, .cost = OpOf(statement).Cost(*operands, *results)};
    for (const Use& use : statement.operands) planned.cost += slots_[use.slot].deferred_cost;
    Define(statement.results, *results, statement.deferral == Deferral::kNever ? 0 : planned.cost);
    return absl::OkStatus();
  }

  absl::StatusOr<Types> VisitLoop(const Statement& loop, Types arguments) {
    const Types state(arguments.end() - loop.results.size(), arguments.end());
    if (loop.kind == Statement::Kind::kWhileLoop) {
      TY_ASSIGN_OR_RETURN(const Types flag, ResultsOf(loop, 0, state));
      TY_RETURN_IF_ERROR(program_.At(loop, CheckCondition(flag[0])));
    } else {
      for (const TensorType& bound : std::span(arguments).first(2)) {
        if (bound.rank() == 0 && Promote(bound.dtype, DType::kInt64) == DType::kInt64) continue;
        return program_.At(loop, TypeError("a loop's bounds must be integer scalars that int64 "
                                           "holds, got %v",
                                           bound));
      }
      arguments.erase(arguments.begin());
      arguments[0] = {.dtype = DType::kInt64};
    }
    TY_ASSIGN_OR_RETURN(const Types next, ResultsOf(loop, loop.blocks.size() - 1, arguments));
    TY_RETURN_IF_ERROR(
        program_.At(loop, CheckSameTypes("a loop's state changes its type", state, next)));
    return state;
  }

  absl::StatusOr<Types> VisitBranch(const Statement& branch, const Types& operands) {
    TY_RETURN_IF_ERROR(program_.At(branch, CheckCondition(operands[0])));
    TY_ASSIGN_OR_RETURN(Types one, ResultsOf(branch, 0, std::span(operands).subspan(1)));
    TY_ASSIGN_OR_RETURN(const Types other, ResultsOf(branch, 1, std::span(operands).subspan(1)));
    TY_RETURN_IF_ERROR(
        program_.At(branch, CheckSameTypes("two branches give different types", one, other)));
    return one;
  }

  const Program& program_;
  const Stream& host_;
  std::vector<Known> slots_;
  Plan plan_;
};

}  // namespace

absl::StatusOr<TensorType> TypeAsTaken(const Input& input, const TensorType& given) {
  if (!input.type) return given;
  const TensorType& declared = *input.type;
  const bool is_operand = input.stored_name.empty();
  const auto what = [&] {
    return is_operand ? "operand " + Quoted(input.label) : "the name " + Quoted(input.stored_name);
  };
  if (is_operand ? !TakesOperandOf(declared.dtype, given.dtype) : declared.dtype != given.dtype)
    return TypeError("the program was made for %s as %v, got %v", what(), declared, given);
  if (is_operand && declared.rank() == 0 && given.shape == Shape{1}) return declared;
  if (input.has_exact_shape ? declared.shape != given.shape : declared.rank() != given.rank()) {
    return InvalidArgument("the program was made for %s as %v, and depends on that %s, got %v",
                           what(), declared, declared.rank() == given.rank() ? "shape" : "rank",
                           given);
  }
  const TensorType taken = {.dtype = declared.dtype, .shape = given.shape};
  TY_RETURN_IF_ERROR(Validate(taken));
  return taken;
}

absl::StatusOr<Plan> MakePlan(const Program& program, std::span<const TensorType> inputs,
                              const Stream& host) {
  return Planner(program, host).Run(inputs);
}

}  // namespace tensoryard::program

#include "engine/program/plan.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard::program {
namespace {

// A missing type depends on the data.
using Types = ResultTypes;

absl::Status CheckCondition(const std::optional<TensorType>& flag) {
  return flag ? CheckOneElement(*flag) : absl::OkStatus();
}

absl::Status CheckBound(const std::optional<TensorType>& bound) {
  if (!bound || (bound->rank() == 0 && Promote(bound->dtype, DType::kInt64) == DType::kInt64))
    return absl::OkStatus();
  return TypeError("a loop's bounds must be integer scalars that int64 holds, got %v", *bound);
}

bool AreKnown(const Types& types) {
  return std::ranges::all_of(types, [](const auto& type) { return type.has_value(); });
}

absl::Status CheckSameTypes(std::string_view problem, const Types& one, const Types& other) {
  for (std::size_t i = 0; i < one.size(); ++i) {
    const std::optional<TensorType>& first = one[i];
    const std::optional<TensorType>& second = other[i];
    if (first && second && *first != *second)
      return InvalidArgument("%s: value %d is %v and then %v", problem, i, *first, *second);
  }
  return absl::OkStatus();
}

class Planner {
 public:
  Planner(const Program& program, const Stream& host)
      : program_(program), host_(host), slots_(program.slot_count) {
    plan_.ops.resize(program.statement_count);
  }

  absl::StatusOr<Plan> Run(std::span<const TensorType> inputs) && {
    TY_ASSIGN_OR_RETURN(plan_.results, Visit(program_.body, Types(inputs.begin(), inputs.end())));
    return std::move(plan_);
  }

 private:
  struct Known {
    std::optional<TensorType> type;
    // The work of a result that is left for its readers to compute.
    double deferred_cost = 0;
  };

  void Define(const Slots& slots, const Types& types, double deferred_cost = 0) {
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] != kUnread) slots_[slots[i]] = {types[i], deferred_cost};
    }
  }

  Types TypesOf(const Uses& uses) const {
    Types types;
    for (const Use& use : uses) types.push_back(slots_[use.slot].type);
    return types;
  }

  // Gives the types of its results.
  absl::StatusOr<Types> Visit(const Block& block, const Types& arguments) {
    Define(block.parameters, arguments);
    for (const Statement& statement : block.statements) {
      TY_RETURN_IF_ERROR(host_.CancellationStatus());
      TY_ASSIGN_OR_RETURN(const Types results, Visit(statement, TypesOf(statement.operands)));
      const bool defers = statement.deferral != Deferral::kNever;
      Define(statement.results, results, defers ? plan_.ops[statement.number].cost : 0);
    }
    return TypesOf(block.results);
  }

  absl::StatusOr<Types> Visit(const Statement& statement, Types operands) {
    switch (statement.kind) {
      case Statement::Kind::kOp: return VisitOp(statement, operands);
      case Statement::Kind::kConstant: return Types{program_.constants[statement.constant].type()};
      case Statement::Kind::kBranch: return VisitBranch(statement, std::move(operands));
      default: return VisitLoop(statement, std::move(operands));
    }
  }

  absl::StatusOr<Types> VisitOp(const Statement& statement, const Types& operands) {
    absl::InlinedVector<TensorType, 3> known;
    for (const std::optional<TensorType>& operand : operands) {
      if (!operand) return Types(statement.results.size());
      known.push_back(*operand);
    }
    absl::StatusOr<Types> results = OpOf(statement).Rule(known);
    if (!results.ok()) return program_.At(statement, results.status());
    Plan::Op& planned = plan_.ops[statement.number];
    planned = {.results = *results, .cost = OpOf(statement).Cost(known, *results)};
    for (const Use& use : statement.operands) planned.cost += slots_[use.slot].deferred_cost;
    return results;
  }

  absl::StatusOr<Types> VisitLoop(const Statement& loop, Types arguments) {
    Types state(arguments.end() - loop.results.size(), arguments.end());
    if (loop.kind == Statement::Kind::kWhileLoop) {
      TY_ASSIGN_OR_RETURN(const Types flag, Visit(loop.blocks[0], state));
      TY_RETURN_IF_ERROR(program_.At(loop, CheckCondition(flag[0])));
    } else {
      for (const auto& bound : std::span(arguments).first(2))
        TY_RETURN_IF_ERROR(program_.At(loop, CheckBound(bound)));
      arguments.erase(arguments.begin());
      arguments[0] = TensorType{.dtype = DType::kInt64};
    }
    TY_ASSIGN_OR_RETURN(const Types next, Visit(loop.blocks.back(), arguments));
    TY_RETURN_IF_ERROR(program_.At(loop, CheckNextState(state, next)));
    if (!AreKnown(next)) plan_.ops[loop.number].results = state;
    return state;
  }

  absl::StatusOr<Types> VisitBranch(const Statement& branch, Types arguments) {
    TY_RETURN_IF_ERROR(program_.At(branch, CheckCondition(arguments[0])));
    arguments.erase(arguments.begin());
    TY_ASSIGN_OR_RETURN(Types one, Visit(branch.blocks[0], arguments));
    TY_ASSIGN_OR_RETURN(const Types other, Visit(branch.blocks[1], arguments));
    TY_RETURN_IF_ERROR(
        program_.At(branch, CheckSameTypes("two branches give different types", one, other)));
    for (std::size_t i = 0; i < one.size(); ++i) {
      if (!other[i]) one[i].reset();
    }
    return one;
  }

  const Program& program_;
  const Stream& host_;
  std::vector<Known> slots_;
  Plan plan_;
};

}  // namespace

absl::Status CheckOneElement(const TensorType& type) {
  if (type.element_count() == 1) return absl::OkStatus();
  return InvalidArgument("a condition or a bound must have one element, got %v", type);
}

absl::Status CheckNextState(const ResultTypes& state, const ResultTypes& next) {
  return CheckSameTypes("a loop's state changes its type", state, next);
}

absl::StatusOr<TensorType> TypeAsTaken(const Input& input, const TensorType& given) {
  if (!input.type) return given;
  const TensorType& declared = *input.type;
  const bool is_operand = input.stored_name.empty();
  const auto what = [&] {
    return is_operand ? "operand " + Quoted(input.label) : "the name " + Quoted(input.stored_name);
  };
  if (is_operand ? IsComplex(given.dtype) && !IsComplex(declared.dtype)
                 : declared.dtype != given.dtype)
    return TypeError("the program was made for %s as %v, got %v", what(), declared, given);
  if (is_operand && declared.rank() == 0 && given.shape == Shape{1}) return declared;
  if (input.has_exact_shape ? declared.shape != given.shape : declared.rank() != given.rank()) {
    return InvalidArgument("the program was made for %s as %v, and depends on that %s, got %v",
                           what(), declared, declared.rank() == given.rank() ? "shape" : "rank",
                           given);
  }
  TensorType taken = {.dtype = declared.dtype, .shape = given.shape};
  TY_RETURN_IF_ERROR(Validate(taken));
  return taken;
}

absl::StatusOr<Plan> MakePlan(const Program& program, std::span<const TensorType> inputs,
                              const Stream& host) {
  return Planner(program, host).Run(inputs);
}

}  // namespace tensoryard::program

// Connection's calls of ops and programs.

#include "client/connection.h"
#include "client/numbers.h"
#include "engine/core/marks.h"

namespace tensoryard::client {

// A call's operands as they are sent: arrays by their handles, and numbers inside the command.
class Connection::Arguments {
 public:
  // `op` decides which dtypes the numbers take. For a program it is empty, and they keep their own.
  absl::Status Bind(const Connection& connection, std::string_view op,
                    std::span<const Operand> operands) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (const Array* array = operands[i].array()) {
        TY_RETURN_IF_ERROR(connection.HandleOf(*array).status());
        each_.emplace_back(array->state_.get());
        continue;
      }
      TY_ASSIGN_OR_RETURN(const std::optional<DType> beside, DTypeBeside(op, operands, i));
      TY_ASSIGN_OR_RETURN(Scalar scalar, ScalarFor(*operands[i].number(), op, beside));
      each_.emplace_back(std::move(scalar));
    }
    return absl::OkStatus();
  }

  // Null for a number.
  Array::State* array(std::size_t position) const {
    Array::State* const* state = std::get_if<Array::State*>(&each_[position]);
    return state == nullptr ? nullptr : *state;
  }

  // As a Question has them.
  absl::InlinedVector<const TensorType*, 4> Types() const {
    absl::InlinedVector<const TensorType*, 4> types;
    for (const auto& operand : each_) {
      if (const auto* scalar = std::get_if<Scalar>(&operand)) {
        types.push_back(&scalar->type);
      } else {
        const std::optional<TensorType>& type = std::get<Array::State*>(operand)->type;
        types.push_back(type ? &*type : nullptr);
      }
    }
    return types;
  }

  // The bytes of the largest array from `first` on, or else about what they all take in a command.
  std::int64_t Weight(std::size_t first) const {
    std::int64_t weight = 32 * std::ssize(each_);
    for (std::size_t i = first; i < each_.size(); ++i) {
      if (array(i) != nullptr) weight = std::max(weight, array(i)->weight());
    }
    return weight;
  }

  template <typename Message>
  void ToWire(Message& call) const {
    for (std::size_t i = 0; i < each_.size(); ++i) {
      if (const auto* scalar = std::get_if<Scalar>(&each_[i])) {
        v1::Scalar& out = *call.add_scalars();
        out.set_position(i);
        out.set_dtype(static_cast<v1::DType>(scalar->type.dtype));
        out.set_data(scalar->bytes.data(), scalar->type.byte_size());
      } else {
        call.add_operands(array(i)->handle);
      }
    }
  }

 private:
  static absl::StatusOr<std::optional<DType>> DTypeBeside(std::string_view op,
                                                          std::span<const Operand> operands,
                                                          std::size_t position) {
    if (op.empty() || !IsValueOperand(op, position)) return std::nullopt;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].array() == nullptr || !IsValueOperand(op, i)) continue;
      TY_ASSIGN_OR_RETURN(const TensorType type, operands[i].array()->Type());
      return type.dtype;
    }
    return std::nullopt;
  }

  absl::InlinedVector<std::variant<Array::State*, Scalar>, 4> each_;
};

std::vector<Result> Connection::Adopt(std::uint64_t first_handle, const Answer& answer) {
  std::vector<Result> results;
  results.reserve(answer.results.size());
  for (const auto& [name, type] : answer.results)
    results.push_back({.name = name, .array = Adopt(first_handle++, type)});
  return results;
}

absl::StatusOr<std::vector<Result>> Connection::Call(std::string_view op,
                                                     std::span<const Operand> operands,
                                                     const Attributes& attributes) {
  if (operands.empty()) return InvalidArgument("%s: needs at least one operand", op);
  Arguments arguments;
  TY_RETURN_IF_ERROR(arguments.Bind(*this, op, operands));
  TY_ASSIGN_OR_RETURN(const Answer answer, inferrer_.Infer({op, arguments.Types(), attributes}));
  std::vector<Result> results = Adopt(next_handle_.fetch_add(answer.results.size()), answer);
  Array::State& first = *results[0].array.state_;
  const Array::State* source = arguments.array(0);
  if (source != nullptr) first.DeriveFrom(*source, answer.access);

  Pipeline::Urgency urgency;
  if (answer.deferrable) {
    urgency = {.weight = arguments.Weight(operands.size()), .deferred_result = first.handle};
    if (source != nullptr && answer.access == Access::kAssigns) urgency.replaced = source->handle;
  } else {
    urgency.weight = arguments.Weight(answer.access == Access::kPicksSome ? 1 : 0);
    for (const Result& result : results)
      urgency.weight = std::max(urgency.weight, result.array.state_->weight());
  }
  TY_RETURN_IF_ERROR(pipeline_.Send(urgency, [&](v1::Command& command) {
    v1::OpCall& call = *command.mutable_op();
    call.set_name(op);
    if (!attributes.empty()) wire::ToWire(attributes, *call.mutable_attributes());
    arguments.ToWire(call);
    for (const Result& result : results) call.add_results(result.array.state_->handle);
  }));
  return results;
}

absl::StatusOr<std::vector<Result>> Connection::CallProgram(std::string_view name,
                                                            std::span<const Operand> operands,
                                                            std::span<const std::string> marks) {
  Arguments arguments;
  TY_RETURN_IF_ERROR(arguments.Bind(*this, "", operands));
  MutexLock lock(programs_mutex_);
  const auto known = result_counts_.find(name);
  std::size_t count = known == result_counts_.end() ? 1 : known->second;
  lock.unlock();
  // With the wrong number of handles the program does not run, and the reply has the right number.
  while (true) {
    const std::uint64_t first = next_handle_.fetch_add(count);
    const absl::StatusOr<v1::Reply> reply = pipeline_.Request([&](v1::Command& command) {
      v1::ProgramCall& call = *command.mutable_program();
      call.set_name(name);
      call.set_describe(true);
      for (std::size_t i = 0; i < marks.size(); ++i) {
        if (!marks[i].empty()) (*call.mutable_marks())[i] = MarkOf(marks[i]);
      }
      arguments.ToWire(call);
      for (std::size_t i = 0; i < count; ++i) call.add_results(first + i);
    });
    const absl::StatusOr<Answer> answer =
        reply.ok() ? Answer::FromWire(reply->inference()) : reply.status();
    if (answer.ok() && answer->results.size() == count) return Adopt(first, *answer);
    for (std::size_t i = 0; i < count; ++i) pipeline_.Release(first + i, 0, first);
    TY_RETURN_IF_ERROR(answer.status());
    count = answer->results.size();
    const MutexLock again(programs_mutex_);
    result_counts_[name] = count;
  }
}

}  // namespace tensoryard::client

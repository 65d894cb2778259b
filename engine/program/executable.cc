#include "engine/program/executable.h"

#include <algorithm>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"
#include "engine/program/slots.h"

namespace tensoryard::program {
namespace {

constexpr std::size_t kMostPlansKept = 8;

// Only then do the tensor's bytes depend on nothing but its buffer.
bool IsWholeBuffer(const Tensor& tensor) {
  return tensor.dtype() == DType::kUint8 && tensor.rank() == 1 && tensor.fills_buffer();
}

}  // namespace

std::shared_ptr<Executable> Executable::Find(const Tensor& tensor) {
  if (!IsWholeBuffer(tensor)) return nullptr;
  return std::dynamic_pointer_cast<Executable>(tensor.buffer()->interpretation());
}

absl::StatusOr<std::shared_ptr<Executable>> Executable::Decode(const Tensor& tensor,
                                                               Decoder decoder, Streams& streams) {
  if (tensor.dtype() != DType::kUint8 || tensor.rank() != 1)
    return InvalidArgument("this is not a program, which is a vector of uint8, but %v",
                           tensor.type());
  if (tensor.byte_size() > kMaxProgramBytes) {
    return InvalidArgument("a program takes at most %s, got %s", FormatBytes(kMaxProgramBytes),
                           FormatBytes(tensor.byte_size()));
  }
  TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
  TY_ASSIGN_OR_RETURN(const Tensor on_host, host.ToHost(tensor));
  TY_ASSIGN_OR_RETURN(const Tensor dense, host.Dense(on_host, DType::kUint8));
  TY_ASSIGN_OR_RETURN(
      Program program,
      decoder({dense.host_data(), static_cast<std::size_t>(dense.byte_size())}, host));
  TY_RETURN_IF_ERROR(AssignSlots(program));
  TY_ASSIGN_OR_RETURN(tensoryard::Block reservation,
                      host.stream().device().Allocate(program.bytes, host.stream()));
  auto executable = std::make_shared<Executable>(std::move(program), std::move(reservation));
  if (IsWholeBuffer(tensor)) tensor.buffer()->set_interpretation(executable);
  return executable;
}

Executable::PlanPtr Executable::FindPlan(const std::vector<TensorType>& inputs) {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(plans_, inputs, &KeptPlan::inputs);
  if (found == plans_.end()) return nullptr;
  std::rotate(found, found + 1, plans_.end());
  return {plans_.back(), &plans_.back()->plan};
}

absl::StatusOr<Executable::PlanPtr> Executable::AddPlan(const std::vector<TensorType>& inputs,
                                                        Stream& host) {
  const auto bytes = static_cast<std::int64_t>((program_.statement_count * sizeof(Plan::Op)) +
                                               (inputs.size() * sizeof(TensorType)));
  TY_ASSIGN_OR_RETURN(tensoryard::Block reservation, host.device().Allocate(bytes, host));
  TY_ASSIGN_OR_RETURN(Plan plan, MakePlan(program_, inputs, host));
  const auto kept =
      std::make_shared<const KeptPlan>(KeptPlan{inputs, std::move(plan), std::move(reservation)});
  const MutexLock lock(mutex_);
  if (plans_.size() == kMostPlansKept) plans_.erase(plans_.begin());
  plans_.push_back(kept);
  return PlanPtr(kept, &kept->plan);
}

}  // namespace tensoryard::program

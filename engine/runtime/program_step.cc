#include "engine/runtime/program_step.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "engine/core/marks.h"
#include "engine/core/status.h"
#include "engine/ops/composer.h"
#include "engine/runtime/interpreter.h"
#include "engine/runtime/name_steps.h"

namespace tensoryard {
namespace {

// Roughly.
constexpr double kNanosecondsToDecodeAByte = 40;
constexpr double kNanosecondsToPlanAStatement = 5e3;

// Plain numbers arrive as float64, so an integer takes a float, as long as no value changes.
absl::StatusOr<Tensor> ConvertedOperand(const program::Input& input, const Tensor& given,
                                        DType dtype, Streams& streams) {
  TY_ASSIGN_OR_RETURN(const Executor executor, Executor::Create(streams, given.placement()));
  TY_ASSIGN_OR_RETURN(Tensor converted, executor.Copy(given, dtype));
  if (!IsIntegerOrBool(dtype)) return converted;
  Composer c(executor);
  const bool is_exact = c.Read<bool>(c("all", {c("equal", {c.Given(converted), c.Given(given)})}));
  TY_RETURN_IF_ERROR(c.status());
  if (is_exact) return converted;
  return TypeError(
      "the program was made for operand %s as %v, which does not hold the values of this %v",
      Quoted(input.label), dtype, given.type());
}

// Types cannot tell a packed matrix from plain bytes, nor often one group or width from another.
absl::Status CheckMark(const program::Input& input, std::string_view attrs) {
  if (DescribeMark(input.mark) == DescribeMark(attrs)) return absl::OkStatus();
  const bool is_operand = input.stored_name.empty();
  return TypeError("the program was made for %s %s as %s, and it is %s; trace it again",
                   is_operand ? "operand" : "the name",
                   Quoted(is_operand ? input.label : input.stored_name), DescribeMark(input.mark),
                   DescribeMark(attrs));
}

class RunningProgram final : public Step {
 public:
  RunningProgram(ProgramCall call, OpOversight oversight, bool has_accelerator)
      : call_(std::move(call)),
        observer_(std::exchange(oversight.observer, nullptr)),
        oversight_(std::move(oversight)),
        has_accelerator_(has_accelerator) {
    inputs = std::move(call_.operands);
    inputs.push_back(std::move(call_.program));
    held_bytes = std::ssize(call_.stored_as) + (std::ssize(inputs) * std::int64_t{sizeof(Value)});
    reports_errors = call_.reports_start;
  }

  absl::StatusOr<Demand> Prepare() override {
    if (call_.is_abandoned != nullptr && *call_.is_abandoned) {
      // Whoever ended the call knows, and the session's next Sync need not hear of it.
      reports_errors = true;
      return WithKind(absl::CancelledError("the program's call ended"), ErrorKind::kCancelled);
    }
    switch (phase_) {
      case Phase::kDecoding: return PrepareToDecode();
      case Phase::kLoading: return PrepareToLoad();
      case Phase::kPlanning: return PrepareToPlan();
      default: return interpreter_->demand();
    }
  }

  absl::Status Run(Streams& streams) override {
    switch (phase_) {
      case Phase::kDecoding: return Decode(streams);
      case Phase::kLoading: return Load(streams);
      case Phase::kPlanning: return PlanAndStart(streams);
      default: return RunStretch(streams);
    }
  }

  bool is_finished() const override { return phase_ == Phase::kFinished; }

  void Fail(const absl::Status& error) override {
    DropEverything();
    if (observer_ != nullptr) (*observer_)({.op = kNameInMetrics, .failed = true});
    if (call_.on_start) results_ = std::exchange(call_.on_start, nullptr)(error);
    for (const ValuePtr& result : results_) result->Set(error);
  }

 private:
  enum class Phase : std::uint8_t { kDecoding, kLoading, kPlanning, kRunning, kFinished };

  // Timing each op would take longer than a small one does, so a program is timed as a whole.
  static constexpr std::string_view kNameInMetrics = "program";

  const program::Program& program() const { return executable_->program(); }

  Demand PrepareToDecode() {
    for (const ValuePtr& input : std::exchange(inputs, {})) operands_.push_back(*input->get());
    executable_ = program::Executable::Find(operands_.back());
    if (executable_ != nullptr) return {};
    const auto bytes = static_cast<double>(operands_.back().byte_size());
    return {.nanoseconds = kNanosecondsToDecodeAByte * bytes, .may_block = has_accelerator_};
  }

  absl::Status Decode(Streams& streams) {
    if (executable_ == nullptr) {
      TY_ASSIGN_OR_RETURN(executable_,
                          program::Executable::Decode(operands_.back(), call_.decoder, streams));
    }
    operands_.pop_back();
    phase_ = Phase::kLoading;
    return absl::OkStatus();
  }

  absl::StatusOr<Demand> PrepareToLoad() {
    const VisibleNames& names = oversight_.tenant->visible;
    std::vector<Wanted> wanted;
    std::size_t position = 0;
    for (const program::Input& input : program().inputs) {
      if (!input.stored_name.empty()) {
        wanted.push_back({.name = names.InProgram(call_.stored_as, input.stored_name)});
      } else if (const auto given = call_.marks.find(position++); given != call_.marks.end()) {
        TY_RETURN_IF_ERROR(CheckMark(input, given->second));
      }
    }
    if (operands_.size() + wanted.size() != program().inputs.size()) return WrongOperandCount();
    if (wanted.empty()) return Demand{};
    loaded_ = PendingValues(wanted.size());
    loading_ = LoadStep(names, std::move(wanted), loaded_, [this](absl::StatusOr<NameInfos> infos) {
      if (infos.ok()) loaded_infos_ = *std::move(infos);
    });
    return loading_->Prepare();
  }

  absl::Status WrongOperandCount() const {
    std::vector<std::string> labels;
    for (const program::Input& input : program().inputs) {
      if (input.stored_name.empty()) labels.push_back(Quoted(input.label));
    }
    constexpr std::size_t kMostListed = 16;
    const std::size_t count = labels.size();
    labels.resize(std::min(count, kMostListed));
    return InvalidArgument("the program takes %d operands (%s%s), got %d", count,
                           absl::StrJoin(labels, ", "), count > kMostListed ? ", ..." : "",
                           operands_.size());
  }

  // Afterwards there is an operand for each input.
  absl::Status Load(Streams& streams) {
    if (loading_ != nullptr) {
      TY_RETURN_IF_ERROR(loading_->Run(streams));
      Tensors given = std::exchange(operands_, {});
      Tensor* operand = given.data();
      std::size_t name = 0;
      for (const program::Input& input : program().inputs) {
        if (input.stored_name.empty()) {
          operands_.push_back(*operand++);
          continue;
        }
        const auto& attrs = loaded_infos_[name].attrs;
        TY_RETURN_IF_ERROR(CheckMark(input, attrs == nullptr ? std::string_view() : *attrs));
        operands_.push_back(*loaded_[name++]->get());
      }
      loading_.reset();
      loaded_.clear();
      loaded_infos_.clear();
    }
    phase_ = Phase::kPlanning;
    return absl::OkStatus();
  }

  absl::StatusOr<Demand> PrepareToPlan() {
    Demand demand;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      TY_ASSIGN_OR_RETURN(types_.emplace_back(),
                          TypeAsTaken(program().inputs[i], operands_[i].type()));
      if (types_.back() == operands_[i].type()) continue;
      demand.nanoseconds += static_cast<double>(operands_[i].element_count());
      demand.may_block = has_accelerator_;
    }
    plan_ = executable_->FindPlan(types_);
    if (plan_ == nullptr)
      demand.nanoseconds +=
          kNanosecondsToPlanAStatement * static_cast<double>(program().statement_count);
    return demand;
  }

  absl::Status PlanAndStart(Streams& streams) {
    if (plan_ == nullptr) {
      TY_ASSIGN_OR_RETURN(plan_, executable_->AddPlan(types_, streams.host()));
    }
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      Tensor& operand = operands_[i];
      if (operand.rank() != types_[i].rank()) operand = operand.View({}, {});
      if (operand.dtype() == types_[i].dtype) continue;
      TY_ASSIGN_OR_RETURN(operand,
                          ConvertedOperand(program().inputs[i], operand, types_[i].dtype, streams));
    }
    results_ = std::exchange(call_.on_start,
                             nullptr)(ProgramResults{program().result_names, plan_->results});
    if (results_.size() != plan_->results.size()) {
      return InvalidArgument("the program gives %d results, and got handles for %d",
                             plan_->results.size(), results_.size());
    }
    reports_errors = false;
    interpreter_ = std::make_unique<Interpreter>(program(), *plan_, std::exchange(operands_, {}),
                                                 oversight_, has_accelerator_);
    if (observer_ != nullptr) started_ = std::chrono::steady_clock::now();
    phase_ = Phase::kRunning;
    return absl::OkStatus();
  }

  absl::Status RunStretch(Streams& streams) {
    TY_RETURN_IF_ERROR(interpreter_->RunStretch(streams));
    if (!interpreter_->is_finished()) return absl::OkStatus();
    Tensors tensors = std::move(interpreter_->results());
    DropEverything();
    if (observer_ != nullptr) {
      (*observer_)({kNameInMetrics, PlacementFor(tensors), started_,
                    std::chrono::steady_clock::now() - started_});
    }
    for (std::size_t i = 0; i < tensors.size(); ++i) results_[i]->Set(std::move(tensors[i]));
    phase_ = Phase::kFinished;
    return absl::OkStatus();
  }

  // Before anyone hears of the outcome, so that they find the memory free.
  void DropEverything() {
    interpreter_.reset();
    operands_.clear();
    loading_.reset();
    loaded_.clear();
    plan_.reset();
    executable_.reset();
  }

  ProgramCall call_;
  const OpObserver* const observer_;
  const OpOversight oversight_;
  const bool has_accelerator_;

  Phase phase_ = Phase::kDecoding;
  // Until it is decoded, the program is the last of these.
  Tensors operands_;
  std::shared_ptr<program::Executable> executable_;
  std::unique_ptr<Step> loading_;
  Values loaded_;
  NameInfos loaded_infos_;
  std::vector<TensorType> types_;
  program::Executable::PlanPtr plan_;
  Values results_;
  std::unique_ptr<Interpreter> interpreter_;
  std::chrono::steady_clock::time_point started_;
};

}  // namespace

std::unique_ptr<Step> ProgramStep(ProgramCall call, OpOversight oversight, bool has_accelerator) {
  return std::make_unique<RunningProgram>(std::move(call), std::move(oversight), has_accelerator);
}

}  // namespace tensoryard

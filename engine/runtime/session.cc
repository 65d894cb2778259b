#include "engine/runtime/session.h"

#include <cstring>
#include <utility>

#include "engine/core/status.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/op_step.h"

namespace tensoryard {
namespace {

// A step that gives what `produce` returns, or its error, to `done`.
template <typename Outcome, typename Produce>
class FunctionStep final : public Step {
 public:
  FunctionStep(Produce produce, Callback<Outcome> done)
      : produce_(std::move(produce)), done_(std::move(done)) {}

  absl::StatusOr<Demand> Prepare() override { return demand; }

  absl::Status Run(Streams& streams) override {
    Outcome outcome = produce_(streams);
    if constexpr (!std::is_same_v<Outcome, absl::Status>) {
      if (!outcome.ok()) return outcome.status();
    }
    done_(std::move(outcome));
    return absl::OkStatus();
  }

  void Fail(const absl::Status& error) override { done_(error); }

  Demand demand;

 private:
  Produce produce_;
  Callback<Outcome> done_;
};

template <typename Outcome, typename Produce>
auto ReportingStep(Produce produce, Callback<Outcome> done) {
  auto step = std::make_unique<FunctionStep<Outcome, Produce>>(std::move(produce), std::move(done));
  step->reports_errors = true;
  return step;
}

template <typename Produce>
auto ValueStep(ValuePtr value, Produce produce) {
  return std::make_unique<FunctionStep<absl::StatusOr<Tensor>, Produce>>(
      std::move(produce),
      [value = std::move(value)](absl::StatusOr<Tensor> tensor) { value->Set(std::move(tensor)); });
}

void CopyToHost(StepQueue& queue, const Tensor& tensor, Callback<absl::StatusOr<Tensor>> done) {
  auto step = ReportingStep(
      [tensor](Streams& streams) -> absl::StatusOr<Tensor> {
        TY_RETURN_IF_ERROR(tensor.Acquire(Placement::kHost, streams).status());
        return tensor;
      },
      std::move(done));
  step->follows_accelerator = true;
  step->demand = {.nanoseconds = static_cast<double>(tensor.byte_size()) / 8, .may_block = true};
  queue.Push(std::move(step));
  queue.Pump();
}

}  // namespace

Session::Session(Engine& engine, StreamLease host)
    : engine_(engine),
      queue_(
          std::make_shared<StepQueue>(engine.scheduler_, std::move(host), engine.accelerator())) {}

Session::~Session() { Close(absl::CancelledError("the session was closed")); }

void Session::Run(BoundOp op, Values operands, Values results) {
  queue_->Push(std::make_unique<OpStep>(std::move(op), std::move(operands), std::move(results),
                                        engine_.ops_run_));
}

ValuePtr Session::Refuse(const absl::Status& error) {
  // As a step, so that a Sync queued before it does not see it.
  auto value = std::make_shared<Value>();
  queue_->Push(ValueStep(value, [error](Streams&) -> absl::StatusOr<Tensor> { return error; }));
  return value;
}

ValuePtr Session::Write(TensorType type, Placement placement, std::string bytes) {
  auto value = std::make_shared<Value>();
  const std::int64_t size = std::ssize(bytes);
  auto step = ValueStep(value,
                        [type = std::move(type), placement,
                         bytes = std::move(bytes)](Streams& streams) -> absl::StatusOr<Tensor> {
                          TY_ASSIGN_OR_RETURN(const Tensor tensor,
                                              Tensor::Allocate(type, Placement::kHost, streams));
                          std::memcpy(tensor.host_data(), bytes.data(), bytes.size());
                          return tensor.PlacedOn(placement);
                        });
  step->held_bytes = size;
  step->demand.nanoseconds = static_cast<double>(size) / 64;
  queue_->Push(std::move(step));
  return value;
}

std::unique_ptr<Upload> Session::BeginUpload(TensorType type, Placement placement) {
  const auto allocate = [type](Streams& streams) -> absl::StatusOr<Tensor> {
    absl::StatusOr<Tensor> tensor = Tensor::Allocate(type, Placement::kHost, streams);
    if (!tensor.ok()) return WithContext("upload", tensor.status());
    return tensor;
  };
  auto memory = std::make_shared<Value>();
  if (auto now = allocate(queue_->streams()); KindOf(now.status()) != ErrorKind::kMemoryPressure) {
    memory->Set(std::move(now));
  } else {
    auto step = ValueStep(memory, allocate);
    step->reports_errors = true;
    queue_->Push(std::move(step));
  }
  return std::make_unique<Upload>(std::move(type), placement, std::move(memory));
}

void Session::Fetch(const ValuePtr& value, Callback<absl::StatusOr<Tensor>> done,
                    std::int64_t max_bytes) {
  value->WhenReady([queue = queue_, max_bytes, done = std::move(done)](const Value& ready) mutable {
    const absl::StatusOr<Tensor>& tensor = ready.get();
    if (!tensor.ok()) queue->NoteError(tensor.status(), /*reported=*/true);
    if (!tensor.ok() || tensor->host_data() != nullptr || tensor->byte_size() > max_bytes)
      return done(tensor);
    CopyToHost(*queue, *tensor, std::move(done));
  });
}

void Session::Store(std::string name, ValuePtr value, Callback<absl::StatusOr<NamedTensor>> done) {
  auto step = ReportingStep([&names = engine_.names(), name = std::move(name),
                             value](Streams&) { return names.Store(name, *value->get()); },
                            std::move(done));
  step->inputs = {std::move(value)};
  // A fault on the GPU must fail the store, and not some later reader.
  step->follows_accelerator = true;
  queue_->Push(std::move(step));
}

void Session::Load(std::string name, ValuePtr value, Callback<absl::StatusOr<NamedTensor>> done) {
  queue_->Push(ReportingStep<absl::StatusOr<NamedTensor>>(
      [&names = engine_.names(), name = std::move(name)](Streams&) { return names.Load(name); },
      [value = std::move(value),
       done = std::move(done)](absl::StatusOr<NamedTensor> named) mutable {
        named.ok() ? value->Set(named->tensor) : value->Set(named.status());
        if (done) done(std::move(named));
      }));
}

void Session::Sync(Callback<absl::Status> done) {
  auto step = ReportingStep([&queue = *queue_](Streams&) { return queue.TakeUnreportedError(); },
                            std::move(done));
  step->follows_accelerator = true;
  queue_->Push(std::move(step));
}

}  // namespace tensoryard

#include "engine/runtime/session.h"

#include <cstring>
#include <utility>

#include "engine/core/status.h"
#include "engine/memory/paging.h"
#include "engine/runtime/engine.h"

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

absl::StatusOr<Tensor> BroughtToHost(const Tensor& tensor, Streams& streams) {
  TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
  return host.ToHost(tensor);
}

void CopyToHost(StepQueue& downloads, const Tensor& tensor, Callback<absl::StatusOr<Tensor>> done) {
  // The first step runs at once, before the writer queues more. The second waits for the GPU
  // without holding a worker.
  auto ordering = ReportingStep<absl::Status>(
      [buffer = tensor.buffer()](Streams& streams) { return buffer->OrderAfterWriter(streams); },
      [](const absl::Status&) {});
  ordering->cancellable = false;
  downloads.Push(std::move(ordering));
  auto step = ReportingStep([tensor](Streams& streams) { return BroughtToHost(tensor, streams); },
                            std::move(done));
  step->follows_accelerator = true;
  step->cancellable = false;
  step->demand = {.nanoseconds = static_cast<double>(tensor.byte_size()) / 8, .may_block = true};
  downloads.Push(std::move(step));
  downloads.Pump();
}

// Gives `done` what `read` makes of a paged tensor: at once if that needs neither the disk nor a
// long copy.
template <typename Read>
void ReadPaged(StepQueue& downloads, const Tensor& paged, Read read,
               Callback<absl::StatusOr<Tensor>> done) {
  auto step = ReportingStep(
      [read = std::move(read)](Streams& streams) -> absl::StatusOr<Tensor> {
        TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
        return read(host);
      },
      std::move(done));
  step->demand.uses_disk = !IsAtHand(paged) || (!paged.is_dense() && paged.byte_size() > 64 * kKiB);
  downloads.Push(std::move(step));
  downloads.Pump();
}

}  // namespace

Session::Session(Engine& engine, Tenant& tenant, std::shared_ptr<StepQueue> queue,
                 std::shared_ptr<StepQueue> downloads)
    : engine_(engine),
      tenant_(tenant),
      queue_(std::move(queue)),
      downloads_(std::move(downloads)),
      oversight_{.tenant = &tenant,
                 .observer = engine.op_observer_ ? &engine.op_observer_ : nullptr} {}

Session::~Session() { Close(absl::CancelledError("the session was closed")); }

void Session::Close(const absl::Status& reason) {
  queue_->Close(reason);
  downloads_->Close(reason);
}

void Session::CancelQueued() {
  queue_->CancelQueued();
  downloads_->CancelQueued();
}

OpOversight Session::oversight() {
  const MutexLock lock(oversight_mutex_);
  return oversight_;
}

void Session::Run(BoundOp op, Values operands, Values results) {
  queue_->Push(std::make_unique<OpStep>(std::move(op), std::move(operands), std::move(results),
                                        oversight()));
}

void Session::Run(ProgramCall call) {
  queue_->Push(ProgramStep(std::move(call), oversight(), engine_.accelerator() != nullptr));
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
  auto make = [type = std::move(type), placement,
               bytes = std::move(bytes)](Streams& streams) -> absl::StatusOr<Tensor> {
    TY_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Allocate(type, Placement::kHost, streams));
    std::memcpy(tensor.host_data(), bytes.data(), bytes.size());
    return tensor.PlacedOn(placement);
  };
  // A scalar is made at once, or its step would come between ops that could fuse.
  if (size <= kBlockAlignment) {
    if (auto scalar = make(queue_->streams()); scalar.ok()) value->Set(std::move(scalar));
    if (value->ready()) return value;
  }
  auto step = ValueStep(value, std::move(make));
  step->held_bytes = size;
  step->cancellable = false;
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
  if (auto now = allocate(queue_->streams()); !IsMemoryPressure(now.status())) {
    memory->Set(std::move(now));
  } else {
    auto step = ValueStep(memory, allocate);
    step->reports_errors = true;
    step->cancellable = false;
    queue_->Push(std::move(step));
  }
  return std::make_unique<Upload>(std::move(type), placement, std::move(memory));
}

void Session::Fetch(const ValuePtr& value, Callback<absl::StatusOr<Tensor>> done,
                    std::int64_t max_bytes) {
  value->WhenReady([queue = queue_, downloads = downloads_, max_bytes,
                    done = std::move(done)](const Value& ready) mutable {
    const absl::StatusOr<Tensor>& tensor = ready.get();
    if (!tensor.ok()) queue->NoteError(tensor.status(), /*reported=*/true);
    if (!tensor.ok() || tensor->host_data() != nullptr || tensor->byte_size() > max_bytes)
      return done(tensor);
    if (tensor->is_paged()) {
      if (tensor->byte_size() > kLargestPagedFetch) return done(tensor);
      return ReadPaged(
          *downloads, *tensor,
          [paged = *tensor](const Executor& host) { return host.ToHost(paged); }, std::move(done));
    }
    CopyToHost(*downloads, *tensor,
               [queue, done = std::move(done)](absl::StatusOr<Tensor> copied) mutable {
                 if (!copied.ok()) queue->NoteError(copied.status(), /*reported=*/true);
                 done(std::move(copied));
               });
  });
}

void Session::FetchPart(const Tensor& paged, std::int64_t first,
                        Callback<absl::StatusOr<Tensor>> done) {
  ReadPaged(
      *downloads_, paged,
      [paged, first](const Executor& host) { return ReadFrom(host, paged, first); },
      std::move(done));
}

void Session::FetchStored(std::vector<StoredRange> ranges,
                          Callback<absl::StatusOr<std::vector<std::string>>> done) {
  auto step = ReportingStep(
      [ranges = std::move(ranges)](Streams& streams) -> absl::StatusOr<std::vector<std::string>> {
        TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
        std::vector<std::string> copies;
        for (const auto& [stored, range] : ranges) {
          std::string& copy = copies.emplace_back(range.size(), '\0');
          TY_RETURN_IF_ERROR(
              stored.Read(host, range.begin, std::as_writable_bytes(std::span(copy))));
        }
        return copies;
      },
      std::move(done));
  step->demand.uses_disk = true;
  downloads_->Push(std::move(step));
  downloads_->Pump();
}

void Session::Update(std::vector<Change> changes, Values operands,
                     Callback<absl::StatusOr<NameInfos>> done) {
  queue_->Push(UpdateStep(tenant_.names, std::move(changes), std::move(operands), std::move(done)));
}

void Session::Load(std::vector<Wanted> wanted, Values values,
                   Callback<absl::StatusOr<NameInfos>> done) {
  queue_->Push(LoadStep(tenant_.visible, std::move(wanted), std::move(values), std::move(done)));
}

void Session::LoadAll(std::string prefix, Values values, Callback<absl::StatusOr<NameInfos>> done) {
  queue_->Push(LoadAllStep(tenant_.visible, std::move(prefix), std::move(values), std::move(done)));
}

void Session::set_check_finite(bool check) {
  const MutexLock lock(oversight_mutex_);
  oversight_.check_finite = check;
}

void Session::StartProfile() {
  const MutexLock lock(oversight_mutex_);
  oversight_.profile = std::make_shared<Profile>();
}

void Session::StopProfile(Callback<absl::StatusOr<Profile::Report>> done) {
  MutexLock lock(oversight_mutex_);
  auto summarize =
      [profile = std::move(oversight_.profile)](Streams&) -> absl::StatusOr<Profile::Report> {
    if (profile == nullptr) return InvalidArgument("no profile was started");
    return profile->Summarize();
  };
  lock.unlock();
  auto step = ReportingStep(std::move(summarize), std::move(done));
  step->follows_accelerator = true;
  step->cancellable = false;
  step->demand.may_block = true;
  queue_->Push(std::move(step));
}

void Session::Sync(Callback<absl::Status> done) {
  auto step = ReportingStep([&queue = *queue_](Streams&) { return queue.TakeUnreportedError(); },
                            std::move(done));
  step->follows_accelerator = true;
  queue_->Push(std::move(step));
}

}  // namespace tensoryard

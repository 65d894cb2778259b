#pragma once

#include <memory>
#include <string>

#include "engine/core/mutex.h"
#include "engine/runtime/name_steps.h"
#include "engine/runtime/op_step.h"
#include "engine/runtime/program_step.h"
#include "engine/runtime/step_queue.h"
#include "engine/runtime/upload.h"

namespace tensoryard {

class Engine;

// One ordered stream of work on values. No call waits: each queues a step, and steps start at the
// next Pump. A callback runs exactly once, on any thread, and must not block. Thread-safe.
class Session {
 public:
  static constexpr std::int64_t kLargestPagedFetch = kMiB;

  // Copies from the accelerator and reads of names for a client have a queue of their own, so that
  // they overlap later kernels.
  Session(Engine& engine, Tenant& tenant, std::shared_ptr<StepQueue> queue,
          std::shared_ptr<StepQueue> downloads);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // `results` are fresh values, one for each of the op's result names.
  void Run(BoundOp op, Values operands, Values results);
  void Run(ProgramCall call);

  // A value that holds `error`, which the next Sync gives unless a callback has by then.
  ValuePtr Refuse(const absl::Status& error);

  // A small tensor from exactly its bytes. `type` must have passed Validate, here and below.
  ValuePtr Write(TensorType type, Placement placement, std::string bytes);
  // Takes its memory at once if it can, so that the bytes arrive while earlier steps run.
  std::unique_ptr<Upload> BeginUpload(TensorType type, Placement placement);

  // Gives the value once it is ready and its bytes are on the host. It needs no Pump, and does not
  // wait for later steps. A tensor of more than `max_bytes` is given where it lies, and so is a
  // paged one of more than kLargestPagedFetch.
  void Fetch(const ValuePtr& value, Callback<absl::StatusOr<Tensor>> done,
             std::int64_t max_bytes = kMaxTensorBytes);
  // As ReadFrom, for such a paged tensor.
  void FetchPart(const Tensor& paged, std::int64_t first, Callback<absl::StatusOr<Tensor>> done);
  // Gives a copy of each range, which lies outside any budget and so must be short.
  struct StoredRange {
    Stored stored;
    ByteRange range;
  };
  void FetchStored(std::vector<StoredRange> ranges,
                   Callback<absl::StatusOr<std::vector<std::string>>> done);

  // As UpdateStep, LoadStep and LoadAllStep, for groups that have been checked.
  void Update(std::vector<Change> changes, Values operands,
              Callback<absl::StatusOr<NameInfos>> done);
  void Load(std::vector<Wanted> wanted, Values values, Callback<absl::StatusOr<NameInfos>> done);
  void LoadAll(std::string prefix, Values values, Callback<absl::StatusOr<NameInfos>> done);

  // These hold for the ops that are queued from now on. Starting a profile drops an earlier one.
  void set_check_finite(bool check);
  void StartProfile();
  void StopProfile(Callback<absl::StatusOr<Profile::Report>> done);

  // Follows all earlier steps, and gives their first error that no callback has given yet.
  void Sync(Callback<absl::Status> done);

  // Fails the queued work that can be cancelled, and the reads of names that are under way.
  void CancelQueued();
  void Pump() { queue_->Pump(); }
  // Fails all queued and later work with `reason`.
  void Close(const absl::Status& reason);

  StepQueue& queue() const { return *queue_; }
  Engine& engine() const { return engine_; }

 private:
  OpOversight oversight();

  Engine& engine_;
  Tenant& tenant_;
  const std::shared_ptr<StepQueue> queue_;
  const std::shared_ptr<StepQueue> downloads_;

  Mutex oversight_mutex_;
  OpOversight oversight_ ABSL_GUARDED_BY(oversight_mutex_);
};

}  // namespace tensoryard

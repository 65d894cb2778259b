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

// One client's ordered queue of work. No call waits: each queues a step, and steps start at the
// next Pump. A callback runs exactly once, on any thread, and must not block. Thread-safe.
class Session {
 public:
  static constexpr std::int64_t kLargestPagedFetch = kMiB;

  // `downloads` is a second queue, for copies from the accelerator and for reading names to send to
  // the client, so that these overlap later kernels.
  Session(Engine& engine, Tenant& tenant, std::shared_ptr<StepQueue> queue,
          std::shared_ptr<StepQueue> downloads);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Queues an op. `results` are unset values, one for each of the op's result names.
  void Run(BoundOp op, Values operands, Values results);
  void Run(ProgramCall call);

  // Returns a value that holds `error`. The next Sync reports the error, unless a callback has by
  // then.
  ValuePtr Refuse(const absl::Status& error);

  // Makes a small tensor from `bytes`, which must have exactly its size. Here and below, `type`
  // must have passed Validate.
  ValuePtr Write(TensorType type, Placement placement, std::string bytes);
  // Starts an upload. It gets its memory at once if it can, so that the bytes arrive while earlier
  // steps run.
  std::unique_ptr<Upload> BeginUpload(TensorType type, Placement placement);

  // Calls `done` once the value is ready and its bytes are on the host. It needs no Pump, and does
  // not wait for later steps. A tensor of more than `max_bytes`, or a paged one of more than
  // kLargestPagedFetch, is passed to `done` without being copied to the host.
  void Fetch(const ValuePtr& value, Callback<absl::StatusOr<Tensor>> done,
             std::int64_t max_bytes = kMaxTensorBytes);
  // Reads part of a paged tensor that was too large for Fetch. See ReadFrom.
  void FetchPart(const Tensor& paged, std::int64_t first, Callback<absl::StatusOr<Tensor>> done);
  // Gives a copy of each range, which lies outside any budget and so must be short.
  struct StoredRange {
    Stored stored;
    ByteRange range;
  };
  void FetchStored(std::vector<StoredRange> ranges,
                   Callback<absl::StatusOr<std::vector<std::string>>> done);

  // These queue an UpdateStep, a LoadStep and a LoadAllStep. The caller has validated the requests.
  void Update(std::vector<Change> changes, Values operands,
              Callback<absl::StatusOr<NameInfos>> done);
  void Load(std::vector<Wanted> wanted, Values values, Callback<absl::StatusOr<NameInfos>> done);
  void LoadAll(std::string prefix, Values values, Callback<absl::StatusOr<NameInfos>> done);

  // These apply to the ops that are queued from now on. Starting a profile drops an earlier one.
  void set_check_finite(bool check);
  void StartProfile();
  void StopProfile(Callback<absl::StatusOr<Profile::Report>> done);

  // Calls `done` after all earlier steps, with their first error that no callback has reported yet.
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

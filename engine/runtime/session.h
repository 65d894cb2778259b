#pragma once

#include <memory>
#include <string>

#include "engine/ops/registry.h"
#include "engine/runtime/step_queue.h"
#include "engine/runtime/upload.h"
#include "engine/store/name_store.h"

namespace tensoryard {

class Engine;

template <typename Outcome>
using Callback = absl::AnyInvocable<void(Outcome)>;

// One ordered stream of work on values. No call waits: each queues a step, and steps start at the
// next Pump. A callback runs exactly once, on any thread, and must not block. Thread-safe.
class Session {
 public:
  Session(Engine& engine, StreamLease host);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // `results` are fresh values, one for each of the op's result names.
  void Run(BoundOp op, Values operands, Values results);

  // A value that holds `error`, which the next Sync gives unless a callback has by then.
  ValuePtr Refuse(const absl::Status& error);

  // A small tensor from exactly its bytes. `type` must have passed Validate, here and below.
  ValuePtr Write(TensorType type, Placement placement, std::string bytes);
  // Takes its memory at once if it can, so that the bytes arrive while earlier steps run.
  std::unique_ptr<Upload> BeginUpload(TensorType type, Placement placement);

  // Gives the value once it is ready and its bytes are on the host. It needs no Pump, and does not
  // wait for steps that the value does not depend on, unless it must be copied from the GPU. A
  // tensor of more than `max_bytes` is given where it lies.
  void Fetch(const ValuePtr& value, Callback<absl::StatusOr<Tensor>> done,
             std::int64_t max_bytes = kMaxTensorBytes);

  void Store(std::string name, ValuePtr value, Callback<absl::StatusOr<NamedTensor>> done);
  // Sets `value`, a fresh one. `done` may be null.
  void Load(std::string name, ValuePtr value, Callback<absl::StatusOr<NamedTensor>> done);

  // Follows all earlier steps, and gives their first error that no callback has given yet.
  void Sync(Callback<absl::Status> done);

  void Pump() { queue_->Pump(); }
  // Fails all queued and later work with `reason`.
  void Close(const absl::Status& reason) { queue_->Cancel(reason); }

  StepQueue& queue() const { return *queue_; }
  Engine& engine() const { return engine_; }

 private:
  Engine& engine_;
  const std::shared_ptr<StepQueue> queue_;
};

}  // namespace tensoryard

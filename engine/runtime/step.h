#pragma once

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/memory/streams.h"
#include "engine/runtime/value.h"

namespace tensoryard {

template <typename Outcome>
using Callback = absl::AnyInvocable<void(Outcome)>;

// One unit of a session's ordered work. It ends with either a Run that finishes it or a Fail.
class Step {
 public:
  // The resources that a step needs, from which the queue chooses its lane.
  struct Demand {
    bool is_long_launch() const { return only_launches && nanoseconds > kShortWork; }

    double nanoseconds = 0;  // The estimated time on one core.
    bool may_block = false;  // Whether the step may wait for the accelerator.
    bool uses_disk = false;
    // Whether the accelerator does the work, so that the step needs no core of its own.
    bool only_launches = false;
  };

  // The most nanoseconds that a step may demand and still run on any thread, ahead of large work.
  static constexpr double kSmallWork = 100e3;
  // Work of up to this many nanoseconds may overtake longer work. An accelerator does it in about
  // the time that launching it takes, so it cannot pile up there.
  static constexpr double kShortWork = 5e6;

  Step() = default;
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  // Called once, if `needs_admission` is set, when every input holds a tensor. If it returns false,
  // the queue waits until the step calls `wake`, and cannot be cancelled meanwhile.
  virtual bool Admit(absl::AnyInvocable<void()> /*wake*/) { return true; }
  // After Admit, a step that wants to is shown the steps queued after it. It may leave its work to
  // some of them.
  virtual bool WantsToLookAhead() const { return false; }
  virtual void LookAhead(std::span<Step* const> /*following*/) {}
  // Called after LookAhead, and again before each further Run of an unfinished step.
  virtual absl::StatusOr<Demand> Prepare() { return Demand{}; }
  // Does the work. If it fails from memory pressure, it is called again once other work has
  // finished.
  virtual absl::Status Run(Streams& streams) = 0;
  // Asked after a successful Run. An unfinished step waits its turn and is prepared again.
  virtual bool is_finished() const { return true; }
  virtual void Fail(const absl::Status& error) = 0;

  // The step waits for these values, and fails with the first error among them. Null ones are
  // skipped.
  Values inputs;
  // Whether the step also waits until the session's accelerator stream is idle.
  bool follows_accelerator = false;
  bool needs_admission = false;
  // False for work that the client already regards as done.
  bool cancellable = true;
  // Whether Fail tells the client. Other errors are kept for the next sync.
  bool reports_errors = false;
  // The memory, outside any budget, that the step holds while it is queued.
  std::int64_t held_bytes = 0;
};

}  // namespace tensoryard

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
  struct Demand {
    bool is_long_launch() const { return only_launches && nanoseconds > kShortWork; }

    double nanoseconds = 0;  // Roughly, on one core.
    bool may_block = false;  // On the accelerator.
    bool uses_disk = false;
    // Whether the accelerator does the work, so that it needs no core of its own.
    bool only_launches = false;
  };

  // The most nanoseconds that a step may demand and still run on any thread, ahead of large work.
  static constexpr double kSmallWork = 100e3;
  // Work up to this may pass long work. An accelerator does it in about the time that launching it
  // takes, so it cannot pile up there.
  static constexpr double kShortWork = 5e6;

  Step() = default;
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  // Called once, if it `needs_admission`, when every input holds a tensor. If it returns false, the
  // queue waits until it calls `wake`, and cannot be cancelled meanwhile.
  virtual bool Admit(absl::AnyInvocable<void()> /*wake*/) { return true; }
  // Then, if it wants, it is shown the steps behind it, and may leave its work to some of them.
  virtual bool WantsToLookAhead() const { return false; }
  virtual void LookAhead(std::span<Step* const> /*following*/) {}
  // Called after that, once for each Run that it needs.
  virtual absl::StatusOr<Demand> Prepare() { return Demand{}; }
  // If it fails for memory pressure, it is called again once other work has finished.
  virtual absl::Status Run(Streams& streams) = 0;
  // After a Run that succeeds. If it has more to do, it waits its turn and is prepared again.
  virtual bool is_finished() const { return true; }
  virtual void Fail(const absl::Status& error) = 0;

  // It waits for these, and fails with the first error among them. Null ones are skipped.
  Values inputs;
  // Whether it also waits until the session's accelerator stream is idle.
  bool follows_accelerator = false;
  bool needs_admission = false;
  // False for what the client already takes as done.
  bool cancellable = true;
  // Whether Fail tells the client. Other errors are kept for the next sync.
  bool reports_errors = false;
  // Memory outside any budget that it holds while it is queued.
  std::int64_t held_bytes = 0;
};

}  // namespace tensoryard

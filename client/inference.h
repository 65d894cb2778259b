#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "client/pipeline.h"
#include "client/shape_rules.h"
#include "engine/core/mutex.h"

namespace tensoryard::client {

// The names and types of the results that an op or a program gives.
struct Answer {
  struct Result {
    std::string name;
    std::optional<TensorType> type;  // Missing where it depends on the data.
  };

  static absl::StatusOr<Answer> FromWire(const v1::Inference& inference);

  absl::InlinedVector<Result, 1> results;
  // Whether the op gains from arriving in one batch with the ops and releases after it.
  bool deferrable = false;
  Access access = Access::kReadsAll;
};

// Works out the types of ops' results, and asks the daemon as seldom as it can. For an op that has
// a shape rule (a Family), one answer serves all shapes. Every error comes from the daemon.
// Thread-safe.
class Inferrer {
 public:
  explicit Inferrer(Pipeline& pipeline) : pipeline_(pipeline) {}

  absl::StatusOr<Answer> Infer(const Question& question);

 private:
  // What the daemon has said about an op that holds for every call.
  struct Traits {
    const Family* family = nullptr;
    std::vector<std::string> neutral;
    Attributes defaults;
  };

  // Returns a cache key that differs whenever the answer may. Unless `exact` is set, it leaves out
  // the shapes and attributes that the family's rule reads.
  static std::string KeyFor(const Question& question, const Traits& traits, bool exact);

  std::optional<Answer> Recall(const Question& question) const;
  void Remember(const Question& question, const Traits& traits, const Answer& answer);

  Pipeline& pipeline_;
  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, Traits> traits_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Answer> answers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::client

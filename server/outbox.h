#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/core/attributes.h"
#include "engine/core/mutex.h"
#include "engine/runtime/profile.h"
#include "engine/store/change.h"

namespace tensoryard::server {

// What an op or a program gives.
struct Inference {
  struct Result {
    std::string name;
    std::optional<TensorType> type;
  };

  std::vector<Result> results;
  const OpInfo* op = nullptr;
  bool deferrable = false;
};

// A reply before it is serialized. A tensor's bytes stay in its pool, and in its budget, until
// then.
struct Reply {
  std::uint64_t sequence;
  // As it was promised.
  std::size_t weight;
  std::variant<absl::Status, Tensor, TensorType, NameInfo, std::vector<NameInfo>, Inference,
               Profile::Report>
      outcome;
};

// The replies that a session owes its client. They wait here while no stream is attached.
// Thread-safe.
class Outbox {
 public:
  // Called when the outbox stops being empty, or with an error when the listener's time is up.
  using Listener = std::function<void(const absl::Status&)>;

  // Ends the previous listener with ABORTED.
  void Listen(Listener listener);
  void Close(const absl::Status& reason);

  // Each Promise is followed by one Deliver. A reply that may be large weighs as much as many.
  void Promise(std::size_t weight);
  void Deliver(Reply reply);
  std::optional<Reply> Take();

  // The weight that is promised and not yet taken.
  std::size_t owed() const;

 private:
  mutable Mutex mutex_;
  Listener listener_ ABSL_GUARDED_BY(mutex_);
  std::deque<Reply> replies_ ABSL_GUARDED_BY(mutex_);
  std::size_t owed_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status closed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::server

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

// The names and types of the results that an op or a program gives.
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
  // The weight that was passed to Outbox::Promise.
  std::size_t weight;
  std::variant<absl::Status, Tensor, TensorType, NameInfo, std::vector<NameInfo>, Inference,
               Profile::Report>
      outcome;
};

// The replies that a session owes its client. They wait here while no Run call is attached.
// Thread-safe.
class Outbox {
 public:
  // Called when the outbox stops being empty, or with an error when the listener is replaced or the
  // outbox closes.
  using Listener = std::function<void(const absl::Status&)>;

  // Replaces the listener. The previous one is called with ABORTED.
  void Listen(Listener listener);
  void Close(const absl::Status& reason);

  // Announces a reply, which one Deliver must follow. A reply that may be large has the weight of
  // many small ones.
  void Promise(std::size_t weight);
  void Deliver(Reply reply);
  std::optional<Reply> Take();

  // The total weight of the replies that are promised and not yet taken.
  std::size_t owed() const;

 private:
  mutable Mutex mutex_;
  Listener listener_ ABSL_GUARDED_BY(mutex_);
  std::deque<Reply> replies_ ABSL_GUARDED_BY(mutex_);
  std::size_t owed_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status closed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::server

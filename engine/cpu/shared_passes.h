#pragma once

#include <list>
#include <span>

#include "absl/functional/function_ref.h"
#include "engine/backend/stream.h"
#include "engine/core/mutex.h"

namespace tensoryard::cpu {

// Lets one tenant's products with the same matrix share one read of it. A pass cycles through the
// matrix, a stretch of outputs at a time. A product joins the pass wherever that has got to, and
// leaves after one full cycle, so none waits for others to come. One member's thread does the work
// of all, and the others give up their cores. Thread-safe.
class SharedPasses {
 public:
  // Computes one stretch for all the products, on the caller's stream. It can be run again.
  using Sweep =
      absl::FunctionRef<absl::Status(std::int64_t stretch, std::span<const GemvArgs* const>)>;

  // Returns once all of the product's `stretches` are computed. Products with one matrix must agree
  // on that number. It fails only by this stream's own cancellation or error.
  absl::Status Join(Stream& stream, const GemvArgs& product, std::int64_t stretches, Sweep sweep);

 private:
  struct Member {
    enum class Role : std::uint8_t { kFollows, kLeads, kHasLeft };

    Stream& stream;
    const GemvArgs& product;
    std::int64_t stretches_left;
    Role role = Role::kFollows;
    Condition has_new_role = {};
  };

  struct Pass {
    // The first member is the leader, whose thread does the work.
    std::list<Member*> members;
    std::int64_t next_stretch = 0;
  };

  static bool MayJoin(const Pass& pass, const Member& member);
  // Runs the pass until the leader's product is complete or fails. Another member then leads.
  absl::Status Lead(std::list<Pass>::iterator pass, std::int64_t stretches, Sweep sweep);

  Mutex mutex_;
  std::list<Pass> passes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::cpu

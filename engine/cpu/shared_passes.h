#pragma once

#include <list>
#include <span>

#include "absl/functional/function_ref.h"
#include "engine/backend/stream.h"
#include "engine/core/mutex.h"

namespace tensoryard::cpu {

// Lets one tenant's products with the same matrix read it together. A pass goes round and round the
// matrix, a stretch of outputs at a time. A product joins it wherever it is, and leaves after one
// lap, so none waits for others to come. One member's thread does the work of all, and the others
// give their cores up. Thread-safe.
class SharedPasses {
 public:
  // Computes one stretch for all the products, on the caller's stream. It can be run again.
  using Sweep =
      absl::FunctionRef<absl::Status(std::int64_t stretch, std::span<const GemvArgs* const>)>;

  // Returns once the product has had all of its `stretches`. Products with one matrix must agree
  // on their number. Only this stream's own cancellation or error fails it.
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
    // The first leads.
    std::list<Member*> members;
    std::int64_t next_stretch = 0;
  };

  static bool MayJoin(const Pass& pass, const Member& member);
  // Goes on until the leader has had its lap, or fails. The next member then leads.
  absl::Status Lead(std::list<Pass>::iterator pass, std::int64_t stretches, Sweep sweep);

  Mutex mutex_;
  std::list<Pass> passes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::cpu

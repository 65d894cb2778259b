#pragma once

#include <list>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/backend/stream.h"
#include "engine/core/mutex.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

// Lets one tenant's products with the same matrix share one read of it. A launched kernel cannot be
// joined. So products that come while another stream is reading the matrix wait for that pass to
// end, and then make the next pass together. Any other product is launched at once. Thread-safe.
class SharedPasses {
 public:
  // Queues the products on the caller's stream. If that fails, it may be called again.
  using Launcher = absl::FunctionRef<absl::Status(std::span<const GemvArgs* const>)>;

  // Returns once later work on `stream` is sure to follow the product. It fails only by this
  // product's own error.
  absl::Status Join(cudaStream_t stream, const Account& tenant, const GemvArgs& product,
                    Launcher launch);

 private:
  struct Request {
    bool MayShareWith(const Request& other) const;

    cudaStream_t stream;
    const Account* tenant;
    GemvArgs product;
  };

  // Kernels that are launched, and not yet seen to have ended.
  struct Pass {
    Request leader;
    OwnedEvent start;
    OwnedEvent end;
  };

  // Products that wait for a pass to end. The first is the leader's, whose thread launches them
  // all.
  struct Party {
    std::vector<const Request*> members;
    bool has_left = false;
    // Null if the launch failed.
    std::shared_ptr<const Pass> pass;
    Condition left;
  };

  // Returns another stream's pass over the request's matrix that is running now, or null.
  std::shared_ptr<const Pass> RunningPass(const Request& request)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns a party that has room for the request, or null.
  std::shared_ptr<Party> OpenParty(const Request& request) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns whether the request was queued as part of a party. Its stream must be idle.
  absl::StatusOr<bool> GoWithParty(const Request& request, Launcher launch);
  absl::StatusOr<std::shared_ptr<const Pass>> StartPass(std::span<const Request* const> members,
                                                        Launcher launch);

  Mutex mutex_;
  std::list<std::shared_ptr<const Pass>> passes_ ABSL_GUARDED_BY(mutex_);
  std::list<std::shared_ptr<Party>> parties_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard::cuda

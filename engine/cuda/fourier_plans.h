#pragma once

#include <list>

#include "engine/backend/device.h"
#include "engine/cuda/cufft_library.h"

namespace tensoryard::cuda {

// The cuFFT plans that one stream has used most recently. Their workspace comes from the pool at
// each call.
class FourierPlans {
 public:
  static constexpr std::size_t kCapacity = 16;

  // Transforms as cuFFT does: it does not scale, and it destroys an input that is a half spectrum.
  // `outer` or `inner` must be 1, and every call must pass the same stream.
  absl::Status Run(const Cufft& cufft, Stream& owner, cudaStream_t stream, const FourierArgs& args);

 private:
  struct Plan {
    Plan(const Cufft& cufft, const FourierArgs& args, cufftHandle handle)
        : cufft(cufft), args(args), handle(handle) {}
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;
    ~Plan() { cufft.destroy(handle); }

    absl::Status Make(cudaStream_t stream);
    bool Suits(const FourierArgs& other) const;

    const Cufft& cufft;
    const FourierArgs args;
    const cufftHandle handle;
    std::size_t work_bytes = 0;
  };

  std::list<Plan> plans_;  // The most recently used first.
};

}  // namespace tensoryard::cuda

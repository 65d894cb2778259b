#pragma once

#include <list>

#include "engine/backend/device.h"
#include "engine/cuda/cufft_library.h"

namespace tensoryard::cuda {

// The cuFFT plans that one stream has used last. Their workspace comes from the pool at each call.
class FourierPlans {
 public:
  static constexpr std::size_t kCapacity = 16;

  // Transforms as cuFFT does: with no scaling, and destroying a half spectrum that it is given.
  // `outer` or `inner` is 1. The stream is always the same.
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

  std::list<Plan> plans_;  // The last used first.
};

}  // namespace tensoryard::cuda

#pragma once

#include <optional>
#include <vector>

#include "engine/memory/executor.h"

namespace tensoryard {

// The discrete Fourier transform of one length, in complex128, on the host. A length with a large
// prime factor is a convolution of a smooth length, by Bluestein's method. Thread-safe.
class FourierPlan {
 public:
  using Number = Complex<double>;

  static absl::StatusOr<FourierPlan> Create(const Executor& host, std::int64_t length);

  // In Numbers.
  std::int64_t scratch_size() const { return chirp_ ? 2 * smooth_length_ : smooth_length_; }
  void Forward(Number* line, Number* scratch) const;

 private:
  FourierPlan(std::int64_t length, std::int64_t smooth_length, Tensor roots)
      : length_(length), smooth_length_(smooth_length), roots_(std::move(roots)) {}

  void TransformSmooth(Number* line, Number* scratch) const;

  std::int64_t length_;
  std::int64_t smooth_length_;
  Tensor roots_;
  // The chirp, and then its conjugate's transform.
  std::optional<Tensor> chirp_;
};

}  // namespace tensoryard

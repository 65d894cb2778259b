#pragma once

#include <array>
#include <cstdint>

#include "engine/core/dtype.h"

namespace tensoryard::cpu {

// Converts dense arrays from one dtype to another on the calling thread.
//
// Only the pairs of C++'s own types have a loop each. Narrow floats and complex numbers pass
// through float32 or their component type, a block at a time in L1, without rounding twice.
class Converter {
 public:
  using Loop = void (*)(void* to, const void* from, std::int64_t count);
  // The loops that a conversion runs in turn, up to the first null.
  using Stages = std::array<Loop, 3>;

  Converter(DType to, DType from, bool saturate = false);

  void operator()(void* to, const void* from, std::int64_t count) const;

 private:
  std::int64_t to_width_;
  std::int64_t from_width_;
  Stages stages_;
};

}  // namespace tensoryard::cpu

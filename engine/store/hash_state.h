#pragma once

#include <xxhash.h>

#include <cstdint>
#include <memory>
#include <span>

namespace tensoryard {

// XXH3-64 of bytes that come a piece at a time.
class HashState {
 public:
  void Reset(std::uint64_t seed) { XXH3_64bits_reset_withSeed(state_.get(), seed); }
  void Add(std::span<const std::byte> piece) {
    XXH3_64bits_update(state_.get(), piece.data(), piece.size());
  }
  std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

}  // namespace tensoryard

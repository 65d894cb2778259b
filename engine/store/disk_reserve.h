#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>

#include "engine/core/descriptor.h"
#include "engine/core/sizes.h"

namespace tensoryard {

// A file of zeros that holds on to some disk space. When anything else has filled the disk, giving
// that space back lets the catalogue record a delete, which is how users make room.
class DiskReserve {
 public:
  static constexpr std::int64_t kBytes = 4 * kMiB;

  explicit DiskReserve(const std::filesystem::path& file);

  // One thread at a time may call these two. Refill takes as much of kBytes as the disk has room
  // for.
  void Refill();
  void Release();
  std::int64_t missing_bytes() const { return kBytes - held_bytes_; }

 private:
  Descriptor file_;
  std::atomic<std::int64_t> held_bytes_ = 0;
};

}  // namespace tensoryard

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "engine/store/change.h"

namespace tensoryard {

// The bytes of a tenant's files that no name has any more, and that snapshots keep on disk.
using LingeringBytes = std::shared_ptr<std::atomic<std::int64_t>>;

// Holds one tenant's use of the data directory to a limit. Thread-safe.
class DiskQuota {
 public:
  // The disk space of a file is a multiple of this size.
  static constexpr std::int64_t kPageBytes = 4 * kKiB;

  // Returns the bytes that a name counts for: its elements, rounded up to at least one whole page,
  // and its attrs.
  static std::int64_t BytesOf(const NameInfo& info);

  // Counts the growth of a change to `name` that is about to be written. A change that takes no
  // more room than before is allowed above the limit too, unless snapshots keep far too much.
  absl::Status Take(std::int64_t growth, std::string_view name);
  // Counts bytes without checking the limit. They may be negative.
  void Add(std::int64_t bytes) { used_ += bytes; }

  std::int64_t used() const { return used_; }
  std::int64_t limit() const { return limit_; }
  void set_limit(std::int64_t bytes) { limit_ = bytes; }
  const LingeringBytes& lingering() const { return lingering_; }

 private:
  std::atomic<std::int64_t> used_ = 0;
  std::atomic<std::int64_t> limit_ = Account::kNoQuota;
  const LingeringBytes lingering_ = std::make_shared<std::atomic<std::int64_t>>(0);
};

}  // namespace tensoryard

#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace tensoryard::server {

// Notices when some files change. It looks through symbolic links each time, since Kubernetes and
// certbot replace a link and leave the old file as it is. For one thread at a time.
class WatchedFiles {
 public:
  // Empty paths are left out.
  explicit WatchedFiles(std::vector<std::string> paths);

  bool empty() const { return paths_.empty(); }
  // False if one is a pipe, as the shell's <(...) is, which gives its text only once.
  bool CanBeReadAgain() const;

  // Comes just before they are read.
  void MarkAsRead();
  // Whether they have changed since, and then stayed the same for a moment. So a file is not taken
  // half written, nor a certificate before its key.
  bool HaveSettledAfterChange();

 private:
  using Clock = std::chrono::steady_clock;
  // For each file: its device, inode, size, and the times of its last write and last change.
  using Stamps = std::vector<std::array<std::int64_t, 5>>;

  Stamps Look() const;

  std::vector<std::string> paths_;
  Stamps when_read_;
  Stamps last_seen_;
  Clock::time_point last_seen_since_;
};

}  // namespace tensoryard::server

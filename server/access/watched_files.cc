#include "server/access/watched_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

namespace tensoryard::server {
namespace {

constexpr auto kSettlingTime = std::chrono::milliseconds(500);

std::int64_t NanosecondsOf(const timespec& time) {
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

}  // namespace

WatchedFiles::WatchedFiles(std::vector<std::string> paths) : paths_(std::move(paths)) {
  std::erase(paths_, "");
}

bool WatchedFiles::CanBeReadAgain() const {
  return std::ranges::none_of(paths_, [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_other(path, ignored);
  });
}

WatchedFiles::Stamps WatchedFiles::Look() const {
  Stamps stamps;
  for (const std::string& path : paths_) {
    // A file that is missing has zeros.
    struct stat file = {};
    stat(path.c_str(), &file);
    stamps.push_back({static_cast<std::int64_t>(file.st_dev),
                      static_cast<std::int64_t>(file.st_ino), file.st_size,
                      NanosecondsOf(file.st_mtim), NanosecondsOf(file.st_ctim)});
  }
  return stamps;
}

void WatchedFiles::MarkAsRead() { when_read_ = last_seen_ = Look(); }

bool WatchedFiles::HaveSettledAfterChange() {
  if (Stamps now = Look(); now != last_seen_) {
    last_seen_ = std::move(now);
    last_seen_since_ = Clock::now();
  }
  return last_seen_ != when_read_ && Clock::now() - last_seen_since_ >= kSettlingTime;
}

}  // namespace tensoryard::server

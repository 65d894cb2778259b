#include "engine/store/disk_reserve.h"

#include <fcntl.h>
#include <unistd.h>

namespace tensoryard {

// If the file cannot be made, the reserve stays empty, and the daemon works on without it.
DiskReserve::DiskReserve(const std::filesystem::path& file)
    : file_(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {}

void DiskReserve::Refill() {
  constexpr std::int64_t kStep = 64 * kKiB;
  while (held_bytes_ < kBytes && posix_fallocate(file_.get(), held_bytes_, kStep) == 0)
    held_bytes_ += kStep;
}

void DiskReserve::Release() {
  // Some file systems hand freed blocks out again only after a sync.
  if (ftruncate(file_.get(), 0) == 0 && fsync(file_.get()) == 0) held_bytes_ = 0;
}

}  // namespace tensoryard

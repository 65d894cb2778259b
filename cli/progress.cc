#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>

#include "cli/interruption.h"
#include "cli/terminal.h"
#include "engine/core/byte_units.h"

namespace tensoryard::cli {

Progress::~Progress() {
  if (drawn_) absl::FPrintF(stderr, "\r\x1b[K");
}

absl::Status Progress::Reach(std::int64_t bytes) {
  const Clock::time_point now = Clock::now();
  if (now >= next_drawing_ && bytes > 0 && isatty(STDERR_FILENO) != 0) {
    next_drawing_ = now + std::chrono::milliseconds(100);
    drawn_ = true;
    const double share = static_cast<double>(bytes) / static_cast<double>(total_);
    const double seconds = std::chrono::duration<double>(now - start_).count();
    const int width = std::clamp(SizeOfTerminal(STDERR_FILENO).columns - 62, 0, 40);
    absl::FPrintF(stderr, "\r%s ▕%s▏ %3.0f%% of %s, %s, %s left\x1b[K", verb_, Bar(share, width),
                  100 * share, FormatBytes(total_),
                  FormatRate(static_cast<double>(bytes) / seconds),
                  FormatAge((seconds / share) - seconds));
  }
  return CheckNotInterrupted();
}

}  // namespace tensoryard::cli

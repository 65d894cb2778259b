#include "cli/top.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/interruption.h"
#include "cli/printer.h"
#include "cli/terminal.h"
#include "engine/core/byte_units.h"

namespace tensoryard::cli {
namespace {

// The terminal's other screen, with keys read as they are pressed.
class FullScreen {
 public:
  FullScreen() : has_keys_(tcgetattr(STDIN_FILENO, &saved_) == 0) {
    termios unbuffered = saved_;
    unbuffered.c_lflag &= ~(ICANON | ECHO);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &unbuffered);
    absl::PrintF("\x1b[?1049h\x1b[?25l\x1b[?7l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    absl::PrintF("\x1b[?7h\x1b[?25h\x1b[?1049l");
    std::fflush(stdout);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
  }

  static void Draw(const std::string& text) {
    std::string screen = "\x1b[H";
    int rows_left = SizeOfTerminal(STDOUT_FILENO).rows;
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      if (--rows_left > 0) absl::StrAppend(&screen, line, "\x1b[K\n");
    }
    absl::PrintF("%s\x1b[J", screen);
  }

  bool WasQuit() const {
    pollfd keys = {.fd = STDIN_FILENO, .events = POLLIN};
    char key = 0;
    return has_keys_ && poll(&keys, 1, 0) > 0 && (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q');
  }

 private:
  termios saved_ = {};
  const bool has_keys_;
};

// What happened between two readings.
class Activity {
 public:
  Activity(const client::Stats& before, const client::Stats& now)
      : before_(before),
        now_(now),
        seconds_(std::max(now.uptime_seconds - before.uptime_seconds, 1e-3)) {}

  std::string Totals() const {
    Table rows;
    for (const auto& memory : now_.memory) {
      const double share =
          static_cast<double>(memory.used_bytes) / static_cast<double>(memory.limit_bytes);
      rows.push_back({memory.device, absl::StrFormat("▕%s▏ %s of %s, at most %s", Bar(share, 24),
                                                     FormatBytes(memory.used_bytes),
                                                     FormatBytes(memory.limit_bytes),
                                                     FormatBytes(memory.peak_bytes))});
    }
    rows.push_back({"names", absl::StrFormat("%d, of %s", now_.stored_tensors,
                                             FormatBytes(now_.stored_bytes))});
    rows.push_back(
        {"ops", absl::StrFormat("%.0f/s, %d commands queued", Rate(now_.ops_run, before_.ops_run),
                                now_.queued_commands)});
    rows.push_back(
        {"transfers", absl::StrFormat("%s in, %s out",
                                      FormatRate(Rate(now_.bytes_received, before_.bytes_received)),
                                      FormatRate(Rate(now_.bytes_sent, before_.bytes_sent)))});
    for (std::size_t i = 0; i < std::min(now_.copies.size(), before_.copies.size()); ++i) {
      if (now_.copies[i].bytes == 0) continue;
      rows.push_back({absl::StrReplaceAll(now_.copies[i].direction, {{"_", " "}}),
                      FormatRate(Rate(now_.copies[i].bytes, before_.copies[i].bytes))});
    }
    return FormatTable(rows);
  }

  std::string Ops() const {
    constexpr std::size_t kMostOps = 6;
    std::vector<std::tuple<double, std::int64_t, std::string>> ops;
    for (const auto& [op, count] : now_.ops) {
      const auto earlier = before_.ops.find(op);
      ops.emplace_back(Rate(count, earlier == before_.ops.end() ? 0 : earlier->second), count, op);
    }
    std::ranges::sort(ops, std::greater());
    ops.resize(std::min(ops.size(), kMostOps));
    Table rows = {{"OP", "PER SECOND", "", "IN ALL"}};
    for (const auto& [rate, count, op] : ops) {
      rows.push_back({op, absl::StrFormat("%10.1f", rate), Bar(rate / std::get<0>(ops[0]), 24),
                      absl::StrCat(count)});
    }
    return FormatTable(rows);
  }

  std::string Sessions() const {
    Table rows = {{"SESSION", "FROM", "AGE", "COMMANDS/S", "QUEUED", "HANDLES"}};
    for (const auto& session : now_.busiest) {
      const auto earlier =
          std::ranges::find(before_.busiest, session.number, &client::Stats::Session::number);
      const double rate =
          earlier == before_.busiest.end()
              ? static_cast<double>(session.commands) / std::max(session.age_seconds, seconds_)
              : Rate(session.commands, earlier->commands);
      rows.push_back({absl::StrCat(session.number), session.peer, FormatAge(session.age_seconds),
                      absl::StrFormat("%10.0f", rate),
                      absl::StrFormat("%6d", session.queued_commands),
                      absl::StrFormat("%7d", session.handles)});
    }
    const std::int64_t unlisted = now_.sessions - std::ssize(now_.busiest);
    return FormatTable(rows) + (unlisted > 0 ? absl::StrFormat("and %d more\n", unlisted) : "");
  }

 private:
  double Rate(std::int64_t now, std::int64_t before) const {
    return static_cast<double>(now - before) / seconds_;
  }

  const client::Stats& before_;
  const client::Stats& now_;
  const double seconds_;
};

}  // namespace

absl::Status RunTop(const Invocation& invocation, const client::Session& session,
                    const std::string& address) {
  TY_ASSIGN_OR_RETURN(const client::ServerInfo info, session.GetServerInfo());
  TY_ASSIGN_OR_RETURN(client::Stats before, session.GetStats(/*in_detail=*/true));
  std::optional<FullScreen> screen;
  if (!invocation.count && !invocation.json && isatty(STDOUT_FILENO) != 0) screen.emplace();
  for (std::int64_t shown = 0; screen || shown < invocation.count.value_or(1); ++shown) {
    const double wait = screen && shown == 0 ? std::min(invocation.interval_seconds, 0.2)
                                             : invocation.interval_seconds;
    const double steps = std::ceil(wait / 0.05);
    for (int step = 0; step < steps; ++step) {
      TY_RETURN_IF_ERROR(CheckNotInterrupted(std::chrono::duration<double>(wait / steps)));
      if (screen && screen->WasQuit()) return absl::OkStatus();
    }
    TY_ASSIGN_OR_RETURN(client::Stats now, session.GetStats(/*in_detail=*/true));
    const Activity activity(before, now);
    const std::string report = absl::StrFormat(
        "tensoryard %s at %s, tenant %s, up %s%s\n\n%s\n%s\n%s", info.version, address, info.tenant,
        FormatAge(now.uptime_seconds), screen ? "; q quits" : "", activity.Totals(), activity.Ops(),
        activity.Sessions());
    if (invocation.json) {
      JsonPrinter()->Info(address, info, now);
    } else if (screen) {
      FullScreen::Draw(report);
    } else {
      absl::PrintF("%s%s", shown > 0 ? "\n" : "", report);
    }
    std::fflush(stdout);
    before = std::move(now);
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::cli

#include "server/stopping.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "engine/core/status.h"
#include "server/monitoring/log.h"

namespace tensoryard::server {
namespace {

enum class Event : std::uint8_t { kNone, kReload, kStop, kInputClosed };

// Also how long a client gets, during a drain, to follow one call with the next.
constexpr int kPollMilliseconds = 250;

bool IsEnding(Event event) { return event == Event::kStop || event == Event::kInputClosed; }

Event NextEvent(const Descriptor& signals, bool follow_stdin) {
  std::array<pollfd, 2> sources = {
      {{.fd = signals.get(), .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}}};
  if (poll(sources.data(), follow_stdin ? 2 : 1, kPollMilliseconds) <= 0) return Event::kNone;
  signalfd_siginfo received = {};
  const bool signalled = sources[0].revents != 0;
  const ssize_t got = read(signalled ? signals.get() : STDIN_FILENO, &received, sizeof(received));
  if (signalled) return received.ssi_signo == SIGHUP ? Event::kReload : Event::kStop;
  return got <= 0 ? Event::kInputClosed : Event::kNone;
}

absl::Status DeviceHealth(const Engine& engine) {
  for (const Device* device : engine.devices()) {
    if (const absl::Status health = device->Health(); !health.ok()) {
      return WithContext(device->name() + " has failed, and only a restart can recover it", health);
    }
  }
  return absl::OkStatus();
}

struct Load {
  bool has_sessions = false;
  bool has_work = false;
};

Load LoadOf(Daemon& daemon) {
  Load load = {.has_work = std::ranges::any_of(daemon.calls.All(), &LiveCalls::Call::is_work)};
  for (const State* state : daemon.tenants()) {
    for (const auto& session : state->sessions.All()) {
      load.has_sessions = true;
      // A client that has died never takes its replies.
      const bool is_replying = session->has_calls() && session->outbox()->owed() > 0;
      load.has_work |= session->work().queue().size() > 0 || is_replying;
    }
  }
  return load;
}

// Until nothing has happened for one poll.
void Drain(Daemon& daemon, const Descriptor& signals, const Flags& flags) {
  const auto give_up = Clock::now() + std::chrono::duration<double>(flags.drain_timeout_seconds);
  for (std::optional<std::int64_t> quiet_at; Clock::now() < give_up;) {
    const Load load = LoadOf(daemon);
    const std::int64_t activity = daemon.Activity();
    if (!load.has_work && (!load.has_sessions || quiet_at == activity)) return;
    quiet_at = load.has_work ? std::nullopt : std::optional(activity);
    if (IsEnding(NextEvent(signals, flags.is_private))) return;
  }
  LogWarning("cancelling the work that has not finished");
}

}  // namespace

Descriptor CatchSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  // A file that outgrows its limit is a failed write.
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

absl::Status RunUntilStopped(Daemon& daemon, Settings& settings, GrpcServer& server,
                             const Descriptor& signals, const Flags& flags) {
  absl::Status health;
  Event event = Event::kNone;
  while (!IsEnding(event) && health.ok()) {
    event = NextEvent(signals, flags.is_private);
    if (event == Event::kReload) settings.ReloadAll();
    settings.ReloadWhatChanged();
    health = DeviceHealth(daemon.engine);
  }
  LogInfo("shutting down");
  server.ReportNotServing();
  const absl::Status reason =
      WithKind(absl::UnavailableError(absl::StrCat("the server is shutting down",
                                                   health.ok() ? "" : ": ", health.message())),
               ErrorKind::kShutDown);
  for (State* state : daemon.tenants()) state->sessions.StopOpening(reason);
  if (event == Event::kStop && health.ok()) Drain(daemon, signals, flags);
  for (State* state : daemon.tenants()) state->sessions.CloseAll(reason);
  for (const auto& call : daemon.calls.All()) call->Abort(reason);
  daemon.audit.ReportDropped(std::chrono::seconds(0));
  return health;
}

}  // namespace tensoryard::server

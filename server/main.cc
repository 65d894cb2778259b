#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "engine/backend/module.h"
#include "engine/core/byte_units.h"
#include "engine/core/descriptor.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_device.h"
#include "engine/cpu/host_limits.h"
#include "proto/transport.h"
#include "server/flags.h"
#include "server/grpc_server.h"
#include "server/housekeeper.h"
#include "server/log.h"

namespace tensoryard::server {
namespace {

// Must come before any thread starts, so that all of them inherit the mask.
Descriptor CatchStopSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

void AwaitStop(const Descriptor& signals, bool follow_stdin) {
  std::array<pollfd, 2> sources = {
      {{.fd = signals.get(), .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}}};
  while (true) {
    if (poll(sources.data(), follow_stdin ? 2 : 1, -1) <= 0) continue;
    char ignored = 0;
    if (sources[0].revents != 0 || read(STDIN_FILENO, &ignored, 1) <= 0) return;
  }
}

absl::StatusOr<std::unique_ptr<Device>> OpenGpu(const Flags& flags) {
  if (!flags.use_gpu) return nullptr;
  auto gpu = OpenCudaDevice(flags.gpu_ordinal.value_or(0), flags.gpu_memory_limit);
  if (gpu.ok()) return gpu;
  if (flags.gpu_ordinal) {
    return WithContext(absl::StrFormat("cannot use cuda:%d", *flags.gpu_ordinal), gpu.status());
  }
  LogInfo(absl::StrFormat("computing on the CPU only: %s", gpu.status().message()));
  return nullptr;
}

absl::StatusOr<std::string> MakePrivateFolder() {
  // A socket's path is short, so a long TMPDIR will not do.
  const char* preferred = std::getenv("TMPDIR");
  const bool usable =
      preferred != nullptr && *preferred == '/' && std::string_view(preferred).size() < 70;
  std::string folder = std::string(usable ? preferred : "/tmp") + "/tensoryard-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return absl::ErrnoToStatus(errno, "cannot create " + folder);
  return folder;
}

absl::Status Serve(const Flags& flags, Engine& engine, const Descriptor& signals) {
  std::vector<ListenAddress> addresses = flags.listen;
  std::string private_folder;
  if (addresses.empty()) {
    TY_ASSIGN_OR_RETURN(private_folder, MakePrivateFolder());
    TY_ASSIGN_OR_RETURN(addresses.emplace_back(),
                        ListenAddress::Parse("unix:" + private_folder + "/socket"));
  }
  const absl::Cleanup remove_folder = [&] {
    std::error_code ignored;
    if (!private_folder.empty()) std::filesystem::remove_all(private_folder, ignored);
  };

  // Never destroyed: see main.
  State& state =
      *new State(engine, std::chrono::duration_cast<Clock::duration>(
                             std::chrono::duration<double>(flags.stall_timeout_seconds)));
  const std::jthread housekeeper = StartHousekeeper(state);
  TY_ASSIGN_OR_RETURN(const auto server, GrpcServer::Start(state, std::move(addresses)));
  for (const ListenAddress& address : server->addresses()) {
    std::printf("listening on %s\n", address.ToString().c_str());
  }
  std::fflush(stdout);
  AwaitStop(signals, flags.is_private);
  LogInfo("shutting down");
  return absl::OkStatus();
}

absl::Status Run(const Flags& flags, const Descriptor& signals) {
  const cpu::HostLimits host = cpu::DetectHostLimits();
  const int cores = flags.threads != 0 ? flags.threads : host.cores;
  const std::int64_t memory =
      flags.memory_limit != 0 ? flags.memory_limit : host.memory_bytes / 5 * 4;
  TY_ASSIGN_OR_RETURN(auto cpu, cpu::OpenCpuDevice(cores, memory));
  TY_ASSIGN_OR_RETURN(auto gpu, OpenGpu(flags));
  Engine& engine = *new Engine(cores, std::move(cpu), std::move(gpu));
  for (const Device* device : engine.devices()) {
    LogInfo(absl::StrFormat("%s: %s; memory limit %s", device->name(), device->Description(),
                            FormatBytes(device->budget().limit())));
  }
  return Serve(flags, engine, signals);
}

}  // namespace
}  // namespace tensoryard::server

int main(int argc, char** argv) {
  using namespace tensoryard::server;  // NOLINT(google-build-using-namespace)
  const Flags flags = ParseFlags(argc, argv);
  const tensoryard::Descriptor signals = CatchStopSignals();
  tensoryard::wire::TuneMalloc();
  SetUpLog(flags.log_level);
  const absl::Status status = Run(flags, signals);
  if (!status.ok()) LogError(status.message());
  // Every call has ended, but a worker may be inside a LAPACK call, which cannot be interrupted.
  // So the engine is left standing, and the process ends without waiting for it.
  std::fflush(nullptr);
  std::_Exit(status.ok() ? 0 : 1);
}

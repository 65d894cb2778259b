#include <sys/resource.h>

#include <cerrno>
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
#include "server/access/peers.h"
#include "server/access/settings.h"
#include "server/caretaker.h"
#include "server/flags.h"
#include "server/housekeeper.h"
#include "server/listening/grpc_server.h"
#include "server/monitoring/log.h"
#include "server/stopping.h"

namespace tensoryard::server {
namespace {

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

  // These three are never destroyed: see main.
  Daemon& daemon = *new Daemon(engine,
                               std::chrono::duration_cast<Clock::duration>(
                                   std::chrono::duration<double>(flags.stall_timeout_seconds)),
                               LogAudit);
  Settings& settings = *new Settings(daemon, flags);
  Metrics* metrics = nullptr;
  TY_RETURN_IF_ERROR(settings.Load());
  daemon.peers = std::make_shared<const Peers>(flags.peers, settings.certificates());
  if (flags.metrics_listen) {
    TY_ASSIGN_OR_RETURN(auto started, Metrics::Start(daemon, settings, *flags.metrics_listen));
    metrics = started.release();
  }
  const std::jthread housekeeper = StartHousekeeper(daemon);
  const std::jthread caretaker = StartCaretaker(daemon);
  TY_ASSIGN_OR_RETURN(const auto server,
                      GrpcServer::Start(settings, std::move(addresses), flags, metrics));
  for (const ListenAddress& address : server->addresses()) {
    std::printf("listening on %s\n", address.ToString().c_str());
  }
  if (metrics != nullptr) std::printf("metrics on %s\n", metrics->address().ToString().c_str());
  std::fflush(stdout);
  return RunUntilStopped(daemon, settings, *server, signals, flags);
}

void LogAllocations(Device& device) {
  device.set_allocation_log([&device](const Account& owner, std::int64_t bytes) {
    LogDebug(absl::StrFormat("%s %d bytes on %s for %s; %d in use",
                             bytes < 0 ? "freed" : "allocated", std::abs(bytes), device.name(),
                             owner.name(), device.budget().used()));
  });
}

// Each connection takes a descriptor, and the usual soft limit of 1024 would soon turn clients
// away.
void RaiseDescriptorLimit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status Run(const Flags& flags, const Descriptor& signals) {
  RaiseDescriptorLimit();
  const cpu::HostLimits host = cpu::DetectHostLimits();
  const int cores = flags.threads != 0 ? flags.threads : host.cores;
  const std::int64_t memory =
      flags.memory_limit != 0 ? flags.memory_limit : host.memory_bytes / 5 * 4;
  TY_ASSIGN_OR_RETURN(auto cpu, cpu::OpenCpuDevice(cores, memory));
  TY_ASSIGN_OR_RETURN(auto gpu, OpenGpu(flags));
  std::unique_ptr<DataDirectory> directory;
  if (!flags.data_dir.empty()) {
    TY_ASSIGN_OR_RETURN(directory, DataDirectory::Open(flags.data_dir));
  }
  Engine& engine = *new Engine(cores, std::move(cpu), std::move(gpu), std::move(directory));
  for (Device* device : engine.devices()) {
    if (flags.log_level == "debug") LogAllocations(*device);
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
  const tensoryard::Descriptor signals = CatchSignals();
  SetUpLog(flags.log_level, flags.log_format == "json");
  const absl::Status status = Run(flags, signals);
  if (!status.ok()) LogError(status.message());
  // Every call has ended, but a worker may be inside a LAPACK call, which cannot be interrupted.
  // So the engine is left standing, and the process ends without waiting for it.
  std::fflush(nullptr);
  std::_Exit(status.ok() ? 0 : 1);
}

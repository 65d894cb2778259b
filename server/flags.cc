#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/core/byte_units.h"
#include "engine/core/status.h"
#include "proto/transport.h"

namespace tensoryard::server {
namespace {

constexpr int kUsageExit = 2;

// CLI11 reports errors by exception.
template <typename T>
T ValueOf(const std::string& flag, absl::StatusOr<T> parsed) {
  if (!parsed.ok()) throw CLI::ValidationError(flag, std::string(parsed.status().message()));
  return *std::move(parsed);
}

void AddSize(CLI::App& app, const std::string& flag, std::int64_t& bytes, const std::string& help) {
  app.add_option_function<std::string>(
         flag, [flag, &bytes](const std::string& text) { bytes = ValueOf(flag, ParseBytes(text)); },
         help)
      ->type_name("SIZE");
}

void ReadDevice(std::string_view name, Flags& flags) {
  flags.use_gpu = name != "cpu";
  if (name == "cpu" || name == "auto") return;
  int ordinal = 0;
  std::string_view number = name;
  if (name != "cuda" && !(absl::ConsumePrefix(&number, "cuda:") &&
                          absl::SimpleAtoi(number, &ordinal) && ordinal >= 0)) {
    throw CLI::ValidationError("--device", Quoted(name) + " is not auto, cpu or cuda:N");
  }
  flags.gpu_ordinal = ordinal;
}

ListenAddress ReadAddress(const std::string& text, bool insecure) {
  ListenAddress address = ValueOf("--listen", ListenAddress::Parse(text));
  if (!insecure && !ValueOf("--listen", address.IsLocal())) {
    throw CLI::ValidationError("--listen",
                               Quoted(text) +
                                   " lets anyone on the network read and "
                                   "change every tensor; pass --insecure to allow that");
  }
  return address;
}

}  // namespace

Flags ParseFlags(int argc, char** argv) {
  Flags flags;
  std::vector<std::string> listen;
  std::string device = "auto";
  bool insecure = false;

  CLI::App app("Keeps tensors in CPU and GPU memory, and computes on them for gRPC clients.",
               "tensoryard-server");
  app.set_version_flag("--version", "tensoryard-server " TENSORYARD_VERSION);
  app.add_option("--listen", listen,
                 "HOST:PORT or unix:PATH; repeat for several. Port 0 picks a free one")
      ->type_name("ADDRESS")
      ->default_str(std::string(wire::kDefaultAddress));
  app.add_option("--device", device, "auto, cpu or cuda:N. Only auto falls back to the CPU")
      ->capture_default_str();
  AddSize(app, "--memory-limit", flags.memory_limit,
          "Host memory for tensors, such as 8GiB. By default 80% of the machine's or the cgroup's");
  AddSize(app, "--gpu-memory-limit", flags.gpu_memory_limit,
          "GPU memory for tensors. By default 90% of what is free");
  app.add_option("--threads", flags.threads, "Cores to compute on. By default all that we may use")
      ->check(CLI::Range(1, 1024));
  app.add_option("--stall-timeout", flags.stall_timeout_seconds,
                 "Seconds after which a transfer that makes no progress fails")
      ->check(CLI::Range(0.1, 86400.0))
      ->capture_default_str();
  app.add_option("--log-level", flags.log_level, "How much to log")
      ->check(CLI::IsMember({"debug", "info", "warn", "error", "off"}))
      ->capture_default_str();
  app.add_flag("--insecure", insecure,
               "Allow listening beyond loopback, unencrypted and open to all");
  app.add_flag(
      "--private", flags.is_private,
      "Stop when standard input closes. Without --listen, listen on a new Unix socket that "
      "only this user can reach");

  try {
    app.parse(argc, argv);
    ReadDevice(device, flags);
    if (listen.empty() && !flags.is_private) listen.emplace_back(wire::kDefaultAddress);
    for (const std::string& text : listen) flags.listen.push_back(ReadAddress(text, insecure));
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : kUsageExit);
  }
  return flags;
}

}  // namespace tensoryard::server

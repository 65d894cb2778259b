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

// `protection` is what the address lacks to be safe beyond loopback, if anything.
ListenAddress ReadAddress(const std::string& flag, const std::string& text,
                          const std::string& protection) {
  ListenAddress address = ValueOf(flag, ListenAddress::Parse(text));
  if (protection.empty() || ValueOf(flag, address.IsLocal())) return address;
  throw CLI::ValidationError(flag, Quoted(text) + " is open to the network, so it needs " +
                                       protection + "; or pass --insecure to do without");
}

void ReadQuotas(const std::vector<std::string>& texts, Flags& flags) {
  for (const std::string& text : texts) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos)
      throw CLI::ValidationError("--quota", Quoted(text) + " is not TENANT=SIZE");
    flags.quotas[text.substr(0, equals)] = ValueOf("--quota", ParseBytes(text.substr(equals + 1)));
  }
}

// An empty path, as from an unset variable, must not pass for the flag's absence.
CLI::Option* AddPath(CLI::App& app, const std::string& flag, std::string& path,
                     const std::string& help, const std::string& kind = "FILE") {
  return app.add_option(flag, path, help)->type_name(kind)->check([](const std::string& text) {
    return text.empty() ? "the path is empty" : "";
  });
}

void AddResourceFlags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Resources");
  app.add_option_function<std::string>(
         "--device", [&flags](const std::string& name) { ReadDevice(name, flags); },
         "auto, cpu or cuda:N. Only auto falls back to the CPU")
      ->default_str("auto");
  AddSize(app, "--memory-limit", flags.memory_limit,
          "Host memory for tensors, such as 8GiB. By default 80% of the machine's or the cgroup's");
  AddSize(app, "--gpu-memory-limit", flags.gpu_memory_limit,
          "GPU memory for tensors. By default 90% of what is free");
  app.add_option_function<std::vector<std::string>>(
         "--quota", [&flags](const auto& texts) { ReadQuotas(texts, flags); },
         "The most memory that a tenant may use on each device; repeat for several")
      ->type_name("TENANT=SIZE");
  app.add_option("--threads", flags.threads, "Cores to compute on. By default all that we may use")
      ->check(CLI::Range(1, 1024));
  AddPath(app, "--data-dir", flags.data_dir, "Keep named tensors here, across restarts", "DIR");
  app.add_option("--stall-timeout", flags.stall_timeout_seconds,
                 "Seconds after which a transfer that makes no progress fails")
      ->check(CLI::Range(0.1, 86400.0))
      ->capture_default_str();
  app.add_option("--drain-timeout", flags.drain_timeout_seconds,
                 "Seconds that work in progress gets to finish after SIGTERM")
      ->check(CLI::Range(0.0, 86400.0))
      ->capture_default_str();
}

void AddAccessFlags(CLI::App& app, Flags& flags, bool& insecure) {
  app.option_defaults()->group("Access");
  AddPath(app, "--token-file", flags.token_file,
          "Require bearer tokens: a file with TENANT TOKEN on each line");
  auto* certificate = AddPath(app, "--tls-cert", flags.tls.certificate,
                              "Use TLS on TCP addresses, with this PEM certificate chain");
  certificate->needs(
      AddPath(app, "--tls-key", flags.tls.key, "Its private key")->needs(certificate));
  AddPath(app, "--tls-client-ca", flags.tls.client_ca,
          "Also require a client certificate that this authority signed")
      ->needs(certificate);
  app.add_flag("--insecure", insecure, "Allow listening beyond loopback without TLS and tokens");
}

void AddPeerFlags(CLI::App& app, Flags& flags, std::vector<std::string>& peers) {
  app.option_defaults()->group("Other daemons");
  auto* peer = app.add_option("--peer", peers,
                              "A daemon that clients may have this one copy tensors from, with "
                              "their own tokens; repeat for several")
                   ->type_name("ADDRESS");
  AddPath(app, "--peer-ca", flags.peer_ca,
          "Reach them by TLS, trusting this authority and showing --tls-cert")
      ->needs(peer);
}

void AddMonitoringFlags(CLI::App& app, Flags& flags, std::string& metrics) {
  app.option_defaults()->group("Monitoring");
  app.add_option_function<std::string>(
         "--health-listen",
         [&flags](const auto& text) {
           flags.health_listen = ReadAddress("--health-listen", text, "");
         },
         "Also serve gRPC health, and nothing else, here without TLS")
      ->type_name("ADDRESS");
  auto* listen = app.add_option("--metrics-listen", metrics, "Serve Prometheus metrics at /metrics")
                     ->type_name("HOST:PORT");
  AddPath(app, "--metrics-password-file", flags.metrics_password_file,
          "Require this password for them, by basic authentication")
      ->needs(listen);
  app.add_option("--log-level", flags.log_level, "How much to log. debug has every allocation")
      ->check(CLI::IsMember({"debug", "info", "warn", "error", "off"}))
      ->capture_default_str();
  app.add_option("--log-format", flags.log_format, "json is an object on each line")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
}

}  // namespace

Flags ParseFlags(int argc, char** argv) {
  Flags flags;
  std::vector<std::string> listen;
  std::vector<std::string> peers;
  std::string metrics;
  bool insecure = false;

  CLI::App app("Keeps tensors in CPU and GPU memory, and computes on them for gRPC clients.",
               "tensoryard-server");
  app.set_version_flag("--version", "tensoryard-server " TENSORYARD_VERSION);
  app.set_config("--config", "", "Read flags from this TOML file. The command line wins")
      ->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.add_option("--listen", listen,
                 "HOST:PORT or unix:PATH; repeat for several. Port 0 picks a free one")
      ->type_name("ADDRESS")
      ->default_str(std::string(wire::kDefaultAddress));
  app.add_flag(
      "--private", flags.is_private,
      "Stop when standard input closes. Without --listen, listen on a new Unix socket that "
      "only this user can reach");
  AddResourceFlags(app, flags);
  AddAccessFlags(app, flags, insecure);
  AddPeerFlags(app, flags, peers);
  AddMonitoringFlags(app, flags, metrics);

  try {
    app.parse(argc, argv);
    if (listen.empty() && !flags.is_private) listen.emplace_back(wire::kDefaultAddress);
    const bool guarded = !flags.tls.certificate.empty() && !flags.token_file.empty();
    for (const std::string& text : listen) {
      flags.listen.push_back(ReadAddress(
          "--listen", text, guarded || insecure ? "" : "--tls-cert, --tls-key and --token-file"));
    }
    for (const std::string& text : peers) {
      flags.peers.push_back(
          ReadAddress("--peer", text, insecure || !flags.peer_ca.empty() ? "" : "--peer-ca"));
    }
    if (metrics.starts_with("unix:"))
      throw CLI::ValidationError("--metrics-listen", "needs HOST:PORT");
    if (!metrics.empty()) {
      const bool allowed = insecure || !flags.metrics_password_file.empty();
      flags.metrics_listen =
          ReadAddress("--metrics-listen", metrics, allowed ? "" : "--metrics-password-file");
    }
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : kUsageExit);
  }
  return flags;
}

}  // namespace tensoryard::server

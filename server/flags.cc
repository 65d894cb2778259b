#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "engine/core/byte_units.h"
#include "engine/core/status.h"
#include "server/config_format.h"
#include "wire/transport.h"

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

// Cuts TENANT=SIZE or TENANT:PREFIX, whichever `form` is, at its sign.
std::pair<std::string, std::string> TenantAndRest(const std::string& flag, const std::string& text,
                                                  const std::string& form) {
  const std::size_t sign = text.find(form[std::string_view("TENANT").size()]);
  if (sign == std::string::npos) throw CLI::ValidationError(flag, Quoted(text) + " is not " + form);
  return {text.substr(0, sign), text.substr(sign + 1)};
}

// Adds a flag that may be repeated. `read` takes the rule of each one's tenant, and the rest of it.
void AddRule(CLI::App& app, const std::string& flag, const std::string& form, Flags& flags,
             const std::function<void(TenantRule&, const std::string&)>& read,
             const std::string& help) {
  const auto read_all = [=, &flags](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      // This is how CLI11 gives a config's empty list.
      if (text == "{}") continue;
      const auto [tenant, rest] = TenantAndRest(flag, text, form);
      read(flags.rules[tenant], rest);
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, read_all, help + "; repeat for several")
      ->type_name(form)
      ->expected(0, -1);
}

unsigned ReadSocketMode(const std::string& text) {
  const std::string_view digits = absl::StripPrefix(text, "0o");
  unsigned mode = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), mode, 8);
  if (error == std::errc() && end == digits.end() && mode <= 0777) return mode;
  throw CLI::ValidationError("--socket-mode",
                             Quoted(text) + " is not octal permissions, as 660 is");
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
  AddRule(
      app, "--quota", "TENANT=SIZE", flags,
      [](TenantRule& rule, const std::string& size) {
        rule.quota = ValueOf("--quota", ParseBytes(size));
      },
      "The most memory that a tenant may use on each device");
  AddRule(
      app, "--disk-quota", "TENANT=SIZE", flags,
      [](TenantRule& rule, const std::string& size) {
        rule.disk_quota = ValueOf("--disk-quota", ParseBytes(size));
      },
      "The most that a tenant's names may take in the data directory");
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
          "Require bearer tokens: a file with TENANT TOKEN [read-only] on each line");
  AddRule(
      app, "--share", "TENANT:PREFIX", flags,
      [](TenantRule& rule, const std::string& prefix) { rule.shared_prefixes.push_back(prefix); },
      "Let every tenant read that tenant's names with this prefix, as TENANT:NAME");
  app.add_option_function<std::string>(
         "--socket-mode",
         [&flags](const std::string& text) { flags.socket_mode = ReadSocketMode(text); },
         "The permissions of Unix sockets, such as 660 for the group. By default the umask decides")
      ->type_name("MODE");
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
  AddPath(app, "--peer-ca", flags.tls.peer_ca,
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

// Every flag, with the variables that CLI11 writes to.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tensoryard-server " TENSORYARD_VERSION);
    app_.set_config("--config", "", "Read flags from this TOML file. The command line wins")
        ->type_name("FILE");
    app_.config_formatter(std::make_shared<ConfigFormat>());
    app_.allow_config_extras(CLI::config_extras_mode::error);
    app_.add_option("--listen", listen_,
                    "HOST:PORT or unix:PATH; repeat for several. Port 0 picks a free one")
        ->type_name("ADDRESS")
        ->default_str(std::string(wire::kDefaultAddress));
    app_.add_flag(
        "--private", flags_.is_private,
        "Stop when standard input closes. Without --listen, listen on a new Unix socket that "
        "only this user can reach");
    AddResourceFlags(app_, flags_);
    AddAccessFlags(app_, flags_, insecure_);
    AddPeerFlags(app_, flags_, peers_);
    AddMonitoringFlags(app_, flags_, metrics_);
  }

  const CLI::App& app() const { return app_; }

  // Once. It throws a CLI::Error.
  Flags Parse(const std::vector<std::string>& arguments) {
    try {
      // CLI11 takes them in reverse.
      app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::ConfigError& error) {
      const std::string_view key = absl::StripPrefix(error.what(), "INI was not able to parse ");
      throw CLI::ValidationError("--config", absl::StrCat("there is no setting ", key));
    }
    ReadAddresses();
    for (const auto& [tenant, rule] : flags_.rules) {
      if (rule.disk_quota && flags_.data_dir.empty())
        throw CLI::ValidationError("--disk-quota", "needs --data-dir");
    }
    flags_.arguments = arguments;
    if (app_.count("--config") > 0) flags_.config_file = app_.get_config_ptr()->results().back();
    for (const CLI::Option* option : app_.get_options()) {
      const bool is_rule = option->get_type_name().starts_with("TENANT");
      if (!is_rule) flags_.fixed_at_start[option->get_name()] = option->results();
    }
    return flags_;
  }

 private:
  void ReadAddresses() {
    if (listen_.empty() && !flags_.is_private) listen_.emplace_back(wire::kDefaultAddress);
    const bool guarded = !flags_.tls.certificate.empty() && !flags_.token_file.empty();
    for (const std::string& text : listen_) {
      flags_.listen.push_back(ReadAddress(
          "--listen", text, guarded || insecure_ ? "" : "--tls-cert, --tls-key and --token-file"));
    }
    for (const std::string& text : peers_) {
      flags_.peers.push_back(
          ReadAddress("--peer", text, insecure_ || !flags_.tls.peer_ca.empty() ? "" : "--peer-ca"));
    }
    if (metrics_.starts_with("unix:"))
      throw CLI::ValidationError("--metrics-listen", "needs HOST:PORT");
    if (!metrics_.empty()) {
      const bool allowed = insecure_ || !flags_.metrics_password_file.empty();
      flags_.metrics_listen =
          ReadAddress("--metrics-listen", metrics_, allowed ? "" : "--metrics-password-file");
    }
  }

  CLI::App app_{"Keeps tensors in CPU and GPU memory, and computes on them for gRPC clients.",
                "tensoryard-server"};
  Flags flags_;
  std::vector<std::string> listen_;
  std::vector<std::string> peers_;
  std::string metrics_;
  bool insecure_ = false;
};

}  // namespace

Flags ParseFlags(int argc, char** argv) {
  CommandLine command_line;
  try {
    return command_line.Parse({argv + 1, argv + argc});
  } catch (const CLI::Error& error) {
    std::exit(command_line.app().exit(error) == 0 ? 0 : kUsageExit);
  }
}

absl::StatusOr<Flags> ParseFlagsAgain(const Flags& flags) {
  try {
    return CommandLine().Parse(flags.arguments);
  } catch (const std::exception& error) {
    return InvalidArgument("%s: %s", Quoted(flags.config_file), Quoted(error.what()));
  }
}

}  // namespace tensoryard::server

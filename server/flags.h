#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/listening/listen_address.h"

namespace tensoryard::server {

// The paths of the TLS files. No certificate means no TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;
  std::string peer_ca;
};

// What the operator has said of one tenant. This can change while the daemon runs.
struct TenantRule {
  bool operator==(const TenantRule&) const = default;

  std::optional<std::int64_t> quota;
  std::optional<std::int64_t> disk_quota;
  std::vector<std::string> shared_prefixes;
};
using TenantRules = std::map<std::string, TenantRule>;

struct Flags {
  // Empty only for a private daemon.
  std::vector<ListenAddress> listen;
  // The permissions of Unix sockets. Without it, they follow the umask.
  std::optional<unsigned> socket_mode;
  bool use_gpu = true;
  // Set when the user named a GPU, which then must open.
  std::optional<int> gpu_ordinal;
  // For these three, zero picks a default.
  std::int64_t memory_limit = 0;
  std::int64_t gpu_memory_limit = 0;
  int threads = 0;
  double stall_timeout_seconds = 60;
  double drain_timeout_seconds = 20;
  std::string data_dir;
  std::string token_file;
  TenantRules rules;
  TlsFiles tls;
  std::vector<ListenAddress> peers;
  std::optional<ListenAddress> health_listen;
  std::optional<ListenAddress> metrics_listen;
  std::string metrics_password_file;
  std::string log_level = "info";
  std::string log_format = "text";
  bool is_private = false;

  // What these were parsed from.
  std::vector<std::string> arguments;
  std::string config_file;
  // The text of each flag that only a restart can change, by its name.
  std::map<std::string, std::vector<std::string>> fixed_at_start;
};

// Exits for --help, --version and wrong usage.
Flags ParseFlags(int argc, char** argv);
// From the same arguments, and the config file as it is now.
absl::StatusOr<Flags> ParseFlagsAgain(const Flags& flags);

}  // namespace tensoryard::server

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/listen_address.h"

namespace tensoryard::server {

// Paths. No certificate means no TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

struct Flags {
  // Empty only for a private daemon.
  std::vector<ListenAddress> listen;
  bool use_gpu = true;
  // Set when the user named a GPU, which then must open.
  std::optional<int> gpu_ordinal;
  // Zero picks a default, for these three.
  std::int64_t memory_limit = 0;
  std::int64_t gpu_memory_limit = 0;
  int threads = 0;
  double stall_timeout_seconds = 60;
  double drain_timeout_seconds = 20;
  std::string data_dir;
  std::string token_file;
  std::map<std::string, std::int64_t> quotas;  // By tenant.
  TlsFiles tls;
  std::vector<ListenAddress> peers;
  std::string peer_ca;
  std::optional<ListenAddress> health_listen;
  std::optional<ListenAddress> metrics_listen;
  std::string metrics_password_file;
  std::string log_level = "info";
  std::string log_format = "text";
  bool is_private = false;
};

// Exits for --help, --version and wrong usage.
Flags ParseFlags(int argc, char** argv);

}  // namespace tensoryard::server

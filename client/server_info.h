#pragma once

// What a server says of itself. service.proto describes the fields.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/shape.h"

namespace tensoryard::client {

// The metadata of a tensor that is stored under a name.
struct StoredTensor {
  std::string name;
  TensorType type;
  std::string device;
  std::uint64_t version = 0;
  std::chrono::system_clock::time_point stored_at;  // The time of the last change.
  bool needs_disk = false;
  // A JSON object, or empty. Only Session::List gives it.
  std::string attrs;
  std::optional<std::chrono::system_clock::time_point> expires_at;
};

struct ServerInfo {
  struct Device {
    std::string name;
    std::string description;
    std::int64_t memory_limit_bytes = 0;
  };
  std::string version;
  std::vector<Device> devices;
  std::string tenant;
  bool durable = false;
  bool read_only = false;
  std::vector<std::string> shares;
};

// The time that a session's ops took, between StartProfile and StopProfile.
struct Profile {
  struct Total {
    std::string op;
    std::int64_t count = 0;
    double seconds = 0;
  };
  std::vector<Total> totals;
  // A trace in the format that Perfetto opens.
  std::string trace_json;
};

// The resources and the activity of the caller's tenant.
struct Stats {
  struct Memory {
    std::string device;
    std::int64_t used_bytes = 0;
    std::int64_t peak_bytes = 0;
    std::int64_t cached_bytes = 0;
    std::int64_t limit_bytes = 0;
  };
  struct Copies {
    std::string direction;
    std::int64_t bytes = 0;
    double seconds = 0;
  };
  struct Session {
    std::int64_t number = 0;
    std::string peer;
    double age_seconds = 0;
    std::int64_t commands = 0;
    std::int64_t queued_commands = 0;
    std::int64_t handles = 0;
  };
  // In the order of ServerInfo::devices.
  std::vector<Memory> memory;
  std::int64_t sessions = 0;
  std::int64_t handles = 0;
  std::int64_t queued_commands = 0;
  std::int64_t stored_tensors = 0;
  std::int64_t ops_run = 0;
  std::int64_t bytes_received = 0;
  std::int64_t bytes_sent = 0;
  std::int64_t bytes_shared = 0;
  std::int64_t bytes_pulled = 0;
  double uptime_seconds = 0;
  std::vector<Copies> copies;
  std::int64_t stored_bytes = 0;
  // These two are filled in only if the stats were asked for in detail.
  std::map<std::string, std::int64_t> ops;
  std::vector<Session> busiest;
  std::int64_t disk_used_bytes = 0;
  // Zero means none.
  std::int64_t disk_quota_bytes = 0;
};

}  // namespace tensoryard::client

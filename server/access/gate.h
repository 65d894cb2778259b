#pragma once

#include <grpcpp/server_context.h>

#include <memory>
#include <span>
#include <vector>

#include "server/access/token_file.h"
#include "server/state.h"

namespace tensoryard::server {

// The one tenant of a daemon without tokens.
inline constexpr std::string_view kDefaultTenant = "default";

// Decides whose call a call is. It admits nobody until it is opened or given tokens. Thread-safe.
class Gate {
 public:
  explicit Gate(Daemon& daemon) : daemon_(daemon) {}

  // Admits every call, as the default tenant's. It must come before any call.
  void OpenToEveryone();
  // Replaces the tokens. Those that are gone, or are now another tenant's, have their calls and
  // sessions ended. Returns how many those were. For one thread at a time.
  int SetTokens(std::span<const TenantToken> tokens);

  // Counts and logs a refusal.
  absl::StatusOr<Caller> Admit(const grpc::CallbackServerContext& context) const;

 private:
  struct Entry {
    State* state;
    std::shared_ptr<Grant> grant;
  };
  using Entries = std::vector<std::pair<Secret, Entry>>;

  // Null if it is not among them. Its time does not depend on which one it is.
  static const Entry* Find(const Entries& entries, const Secret& token);
  std::shared_ptr<const Entries> entries() const;
  absl::StatusOr<Entry> EntryFor(const grpc::CallbackServerContext& context) const;

  Daemon& daemon_;
  std::optional<Entry> everyone_;
  mutable Mutex mutex_;
  std::shared_ptr<const Entries> entries_ ABSL_GUARDED_BY(mutex_) = std::make_shared<Entries>();
};

}  // namespace tensoryard::server

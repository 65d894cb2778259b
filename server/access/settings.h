#pragma once

#include <atomic>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "server/access/gate.h"
#include "server/access/tls.h"
#include "server/access/watched_files.h"
#include "server/flags.h"

namespace tensoryard::server {

// What the daemon reads from files, and reads again while it runs. One thread loads and reloads,
// and any may use the rest.
class Settings {
 public:
  // Files that are taken or refused together. A bad certificate does not keep a token alive.
  struct Part {
    using Load = absl::Status (Settings::*)(Audit::Fields& changes);

    Part(std::string_view name, std::vector<std::string> paths, Load load)
        : name(name), files(std::move(paths)), load(load) {}

    const std::string_view name;
    WatchedFiles files;
    const Load load;
    std::atomic<std::int64_t> reloads = 0;
    std::atomic<std::int64_t> failed_reloads = 0;
    // Whether the last reload failed, so that what is in use is older than the files.
    std::atomic<bool> is_stale = false;
  };

  Settings(Daemon& daemon, Flags flags);

  // At start, when any fault is an error.
  absl::Status Load();
  // These two keep the old settings where a file is bad, and log and count it.
  void ReloadAll();
  void ReloadWhatChanged();

  const Gate& gate() const { return gate_; }
  const Certificates& certificates() const { return certificates_; }
  // Null if the metrics need none.
  std::optional<Secret> metrics_password() const;
  // Those that have files.
  const std::list<Part>& parts() const { return parts_; }
  // Whether a quota or a share names a tenant that has no token, as after a slip in its name.
  bool has_rule_without_tenant() const { return has_rule_without_tenant_; }

 private:
  void Reload(Part& part, std::string_view cause);
  absl::Status LoadConfig(Audit::Fields& changes);
  absl::Status LoadTokens(Audit::Fields& changes);
  absl::Status LoadCertificates(Audit::Fields& changes);
  absl::Status LoadMetricsPassword(Audit::Fields& changes);

  void ApplyTenantRules();
  absl::Status CheckRulesNameTenants() const;
  void WarnOfRulesWithoutTenant();

  Daemon& daemon_;
  const Flags flags_;
  TenantRules rules_;
  // Those that have a token now.
  std::set<std::string> tenants_;
  std::atomic<bool> has_rule_without_tenant_ = false;
  Gate gate_;
  Certificates certificates_;
  std::list<Part> parts_;

  mutable Mutex password_mutex_;
  std::optional<Secret> metrics_password_ ABSL_GUARDED_BY(password_mutex_);
};

}  // namespace tensoryard::server

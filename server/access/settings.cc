#include "server/access/settings.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "engine/core/status.h"
#include "server/monitoring/log.h"
#include "wire/transport.h"

namespace tensoryard::server {
namespace {

std::set<std::string> TenantsThatDiffer(const TenantRules& a, const TenantRules& b) {
  std::set<std::string> tenants;
  for (const auto& [name, rule] : a) {
    if (!b.contains(name) || b.at(name) != rule) tenants.insert(name);
  }
  for (const auto& [name, rule] : b) {
    if (!a.contains(name)) tenants.insert(name);
  }
  return tenants;
}

}  // namespace

Settings::Settings(Daemon& daemon, Flags flags)
    : daemon_(daemon),
      flags_(std::move(flags)),
      rules_(flags_.rules),
      gate_(daemon),
      certificates_(flags_.tls) {
  const auto add = [&](std::string_view name, std::vector<std::string> paths, Part::Load load) {
    if (parts_.emplace_back(name, std::move(paths), load).files.empty()) parts_.pop_back();
  };
  // The config comes first, so that a new tenant never runs without the quota that came with it.
  add("config", {flags_.config_file}, &Settings::LoadConfig);
  add("tokens", {flags_.token_file}, &Settings::LoadTokens);
  const TlsFiles& tls = flags_.tls;
  add("certificates", {tls.certificate, tls.key, tls.client_ca, tls.peer_ca},
      &Settings::LoadCertificates);
  add("metrics_password", {flags_.metrics_password_file}, &Settings::LoadMetricsPassword);
}

absl::Status Settings::Load() {
  if (flags_.token_file.empty()) {
    gate_.OpenToEveryone();
    tenants_.emplace(kDefaultTenant);
    ApplyTenantRules();
  }
  for (Part& part : parts_) {
    part.files.MarkAsRead();
    // The flags have been read from the config once already, which is all that a pipe allows.
    if (part.load == &Settings::LoadConfig && !part.files.CanBeReadAgain()) continue;
    Audit::Fields ignored;
    TY_RETURN_IF_ERROR((this->*part.load)(ignored));
  }
  return CheckRulesNameTenants();
}

void Settings::ReloadAll() {
  for (Part& part : parts_) Reload(part, "signal");
  if (parts_.empty()) LogInfo("SIGHUP: there is no config, token file or certificate to reload");
  WarnOfRulesWithoutTenant();
}

void Settings::ReloadWhatChanged() {
  bool has_reloaded = false;
  for (Part& part : parts_) {
    const bool is_due = part.load == &Settings::LoadCertificates && certificates_.HasBecomeValid();
    if (!part.files.HaveSettledAfterChange() && !is_due) continue;
    Reload(part, "change");
    has_reloaded = true;
  }
  if (has_reloaded) WarnOfRulesWithoutTenant();
}

void Settings::Reload(Part& part, std::string_view cause) {
  part.files.MarkAsRead();
  if (!part.files.CanBeReadAgain()) return;
  Audit::Fields details = {{"what", std::string(part.name)}, {"cause", std::string(cause)}};
  const absl::Status status = (this->*part.load)(details);
  if (!status.ok()) {
    details.emplace_back("error", status.message());
    LogError(absl::StrFormat("keeping the old %s: %s", part.name, status.message()));
  }
  daemon_.audit.Record(status.ok() ? "reloaded" : "reload_failed", "", "", std::move(details));
  part.is_stale = !status.ok();
  ++(status.ok() ? part.reloads : part.failed_reloads);
}

// To refuse such a reload would keep alive the token of a tenant that has left.
void Settings::WarnOfRulesWithoutTenant() {
  const absl::Status named = CheckRulesNameTenants();
  has_rule_without_tenant_ = !named.ok();
  if (!named.ok())
    LogWarning(absl::StrFormat("%s; the daemon will not start again like this", named.message()));
}

absl::Status Settings::LoadConfig(Audit::Fields& changes) {
  TY_ASSIGN_OR_RETURN(const Flags now, ParseFlagsAgain(flags_));
  for (const auto& [flag, value] : now.fixed_at_start) {
    if (value != flags_.fixed_at_start.at(flag))
      LogWarning(absl::StrFormat("%s has changed, which takes effect at the next start", flag));
  }
  changes.emplace_back("changed", absl::StrJoin(TenantsThatDiffer(rules_, now.rules), " "));
  rules_ = now.rules;
  ApplyTenantRules();
  return absl::OkStatus();
}

absl::Status Settings::LoadTokens(Audit::Fields& changes) {
  TY_ASSIGN_OR_RETURN(const std::string text, wire::ReadCredentialFile(flags_.token_file));
  const auto tokens = ParseTokenFile(text);
  if (!tokens.ok())
    return WithContext("the token file " + Quoted(flags_.token_file), tokens.status());
  tenants_.clear();
  for (const TenantToken& each : *tokens)
    tenants_.insert(daemon_.FindOrAddTenant(each.tenant).name());
  ApplyTenantRules();
  const int revoked = gate_.SetTokens(*tokens);
  changes.emplace_back("tokens", std::to_string(tokens->size()));
  changes.emplace_back("revoked", std::to_string(revoked));
  return absl::OkStatus();
}

absl::Status Settings::LoadCertificates(Audit::Fields& /*changes*/) { return certificates_.Load(); }

absl::Status Settings::LoadMetricsPassword(Audit::Fields& /*changes*/) {
  const std::string& file = flags_.metrics_password_file;
  TY_ASSIGN_OR_RETURN(const std::string text, wire::ReadCredentialFile(file));
  const std::string_view password = absl::StripAsciiWhitespace(text);
  if (password.empty()) return InvalidArgument("%s is empty", Quoted(file));
  const MutexLock lock(password_mutex_);
  metrics_password_.emplace(password);
  return absl::OkStatus();
}

std::optional<Secret> Settings::metrics_password() const {
  const MutexLock lock(password_mutex_);
  return metrics_password_;
}

void Settings::ApplyTenantRules() {
  std::map<std::string, Shares::Offer> offers;
  for (const State* state : daemon_.tenants()) {
    const auto found = rules_.find(state->name());
    const TenantRule rule = found == rules_.end() ? TenantRule() : found->second;
    Tenant& tenant = state->tenant;
    for (const Placement placement : {Placement::kHost, Placement::kAccelerator})
      tenant.account.memory(placement).set_limit(rule.quota.value_or(Account::kNoQuota));
    tenant.names.disk_quota().set_limit(rule.disk_quota.value_or(Account::kNoQuota));
    if (!rule.shared_prefixes.empty())
      offers[state->name()] = {&tenant.names, rule.shared_prefixes};
  }
  daemon_.engine.shares().Set(std::move(offers));
}

absl::Status Settings::CheckRulesNameTenants() const {
  for (const auto& [name, rule] : rules_) {
    if (tenants_.contains(name)) continue;
    const char* flag = rule.disk_quota ? "--disk-quota" : "--share";
    return InvalidArgument("%s names %s, which is no tenant", rule.quota ? "--quota" : flag,
                           Quoted(name));
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::server

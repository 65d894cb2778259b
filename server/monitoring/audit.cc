#include "server/monitoring/audit.h"

#include <algorithm>

namespace tensoryard::server {

bool Audit::TakeLine(std::string_view event, const std::string& tenant) {
  const MutexLock lock(mutex_);
  Allowance& allowance = allowances_[{event, tenant}];
  const Clock::time_point now = Clock::now();
  const std::chrono::duration<double> passed = now - std::exchange(allowance.refilled, now);
  allowance.lines = std::min(allowance.lines + (passed.count() * kLinesPerSecond), kBurstLines);
  if (allowance.lines >= 1) {
    allowance.lines -= 1;
    return true;
  }
  if (allowance.unreported++ == 0) allowance.first_unreported = now;
  ++dropped_;
  return false;
}

void Audit::Record(std::string_view event, const std::string& tenant, const std::string& peer,
                   Fields details) {
  if (!sink_ || !TakeLine(event, tenant)) return;
  if (!peer.empty()) details.emplace(details.begin(), "peer", peer);
  if (!tenant.empty()) details.emplace(details.begin(), "tenant", tenant);
  sink_(event, details);
}

void Audit::ReportDropped(std::chrono::seconds wait) {
  std::vector<Fields> reports;
  MutexLock lock(mutex_);
  for (auto& [key, allowance] : allowances_) {
    if (allowance.unreported == 0 || Clock::now() < allowance.first_unreported + wait) continue;
    Fields& report = reports.emplace_back();
    if (!key.second.empty()) report.emplace_back("tenant", key.second);
    report.emplace_back("of", key.first);
    report.emplace_back("count", std::to_string(std::exchange(allowance.unreported, 0)));
  }
  lock.unlock();
  for (const Fields& report : reports) sink_("lines_dropped", report);
}

std::int64_t Audit::dropped() const {
  const MutexLock lock(mutex_);
  return dropped_;
}

}  // namespace tensoryard::server

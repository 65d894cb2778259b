#include "engine/store/name_locks.h"

namespace tensoryard {

void NameLocks::Claim::StandIn(std::map<std::string, Line>::iterator line) {
  if (!line->second.empty()) ++lines_waited_in_;
  places_.push_back({.line = line, .position = line->second.insert(line->second.end(), this)});
}

bool NameLocks::Claim::Join(const std::vector<std::string>& names,
                            absl::AnyInvocable<void()> granted) {
  const MutexLock lock(locks_.mutex_);
  const auto prefixes = locks_.lines_.find("");
  for (const std::string& name : names) {
    const auto [line, is_new] = locks_.lines_.try_emplace(name);
    if (is_new && prefixes != locks_.lines_.end()) {
      // These came earlier, when there was no such line to stand in.
      for (Claim* earlier : prefixes->second) {
        if (name.starts_with(earlier->prefix_.value_or(""))) earlier->StandIn(line);
      }
    }
    StandIn(line);
  }
  if (lines_waited_in_ > 0) granted_ = std::move(granted);
  return lines_waited_in_ == 0;
}

bool NameLocks::Claim::JoinAll(const std::string& prefix, absl::AnyInvocable<void()> granted) {
  const MutexLock lock(locks_.mutex_);
  prefix_ = prefix;
  StandIn(locks_.lines_.try_emplace("").first);
  for (auto line = locks_.lines_.lower_bound(prefix);
       line != locks_.lines_.end() && line->first.starts_with(prefix); ++line) {
    if (!line->first.empty()) StandIn(line);
  }
  if (lines_waited_in_ > 0) granted_ = std::move(granted);
  return lines_waited_in_ == 0;
}

NameLocks::Claim::~Claim() {
  std::vector<absl::AnyInvocable<void()>> due;
  MutexLock lock(locks_.mutex_);
  for (const auto& [entry, position] : places_) {
    Line& line = entry->second;
    const bool was_first = position == line.begin();
    line.erase(position);
    if (line.empty()) {
      locks_.lines_.erase(entry);
    } else if (was_first && --line.front()->lines_waited_in_ == 0) {
      due.push_back(std::exchange(line.front()->granted_, nullptr));
    }
  }
  lock.unlock();
  for (auto& granted : due) granted();
}

}  // namespace tensoryard

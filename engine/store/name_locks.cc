#include "engine/store/name_locks.h"

namespace tensoryard {

bool NameLocks::Claim::Join(const std::vector<std::string>& names,
                            absl::AnyInvocable<void()> granted) {
  const MutexLock lock(locks_.mutex_);
  for (const std::string& name : names) {
    const auto line = locks_.lines_.try_emplace(name).first;
    if (!line->second.empty()) ++lines_waited_in_;
    places_.push_back({.line = line, .position = line->second.insert(line->second.end(), this)});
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

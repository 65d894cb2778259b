#include "engine/memory/doubts.h"

#include <algorithm>
#include <chrono>

#include "engine/core/status.h"

namespace tensoryard {
namespace {

// A loop passes its doubts on from round to round, so it may get only this far ahead of its checks.
constexpr std::size_t kMostVerdicts = 64;

bool HasCome(const Verdict& verdict) {
  return verdict->wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

void Doubts::Add(Verdict verdict) {
  if (HasCome(verdict) && verdict->get().ok()) return;
  const MutexLock lock(mutex_);
  if (std::ranges::count(verdicts_, verdict) > 0) return;
  if (verdicts_.size() == kMostVerdicts) {
    // Once the first has failed, no other matters.
    if (!verdicts_.front()->get().ok()) return;
    verdicts_.erase(verdicts_.begin());
  }
  verdicts_.push_back(std::move(verdict));
}

void Doubts::Inherit(const Doubts& other) {
  for (Verdict& verdict : other.Verdicts()) Add(std::move(verdict));
}

absl::Status Doubts::Resolve() const {
  for (const Verdict& verdict : Verdicts()) TY_RETURN_IF_ERROR(verdict->get());
  return absl::OkStatus();
}

std::vector<Verdict> Doubts::Verdicts() const {
  const MutexLock lock(mutex_);
  return verdicts_;
}

}  // namespace tensoryard

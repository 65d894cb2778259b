#include "engine/cpu/shared_passes.h"

#include <algorithm>
#include <vector>

#include "engine/backend/core_turn.h"

namespace tensoryard::cpu {

bool SharedPasses::MayJoin(const Pass& pass, const Member& member) {
  const Member& leader = *pass.members.front();
  return std::ssize(pass.members) < GemvArgs::kMostVectors &&
         &leader.stream.account() == &member.stream.account() &&
         leader.product.HasMatrixOf(member.product);
}

absl::Status SharedPasses::Join(Stream& stream, const GemvArgs& product, std::int64_t stretches,
                                Sweep sweep) {
  Member member = {stream, product, stretches};
  MutexLock lock(mutex_);
  auto pass =
      std::ranges::find_if(passes_, [&](const Pass& each) { return MayJoin(each, member); });
  const bool follows = pass != passes_.end();
  if (!follows) pass = passes_.emplace(passes_.end());
  pass->members.push_back(&member);
  lock.unlock();
  if (!follows) return Lead(pass, stretches, sweep);

  CoreTurn* const turn = CoreTurn::Current();
  if (turn != nullptr) turn->LeaveCore();
  lock.lock();
  while (member.role == Member::Role::kFollows) member.has_new_role.Wait(mutex_);
  lock.unlock();
  if (turn != nullptr) turn->TakeCore();
  if (member.role == Member::Role::kLeads) return Lead(pass, stretches, sweep);
  return member.stretches_left == 0 ? absl::OkStatus() : absl::CancelledError("cancelled");
}

absl::Status SharedPasses::Lead(std::list<Pass>::iterator pass, std::int64_t stretches,
                                Sweep sweep) {
  const auto give_role = [](Member& member, Member::Role role) {
    member.role = role;
    member.has_new_role.NotifyOne();
  };
  MutexLock lock(mutex_);
  std::list<Member*>& members = pass->members;
  const Member& leader = *members.front();
  absl::Status status;
  while (leader.stretches_left > 0) {
    // Those who join meanwhile start with the next stretch.
    const std::vector<Member*> present(members.begin(), members.end());
    std::vector<const GemvArgs*> products(present.size());
    std::ranges::transform(present, products.begin(), [](Member* each) { return &each->product; });
    const std::int64_t stretch = pass->next_stretch;
    lock.unlock();
    status = sweep(stretch, products);
    lock.lock();
    if (!status.ok()) break;
    pass->next_stretch = (stretch + 1) % stretches;
    for (Member* member : present) {
      --member->stretches_left;
      if (member == &leader || (member->stretches_left > 0 && !member->stream.cancelled()))
        continue;
      members.remove(member);
      give_role(*member, Member::Role::kHasLeft);
    }
  }
  members.pop_front();
  if (members.empty()) {
    passes_.erase(pass);
    return status;
  }
  // The latest to come has most of its lap before it, so the lead changes hands least often.
  members.splice(members.begin(), members, std::prev(members.end()));
  give_role(*members.front(), Member::Role::kLeads);
  return status;
}

}  // namespace tensoryard::cpu

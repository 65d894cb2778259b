#include "engine/cuda/shared_passes.h"

#include <algorithm>
#include <array>

#include "engine/cuda/kernels.h"

namespace tensoryard::cuda {
namespace {

// An error counts as reached: it sticks, so the next call reports it.
bool IsReached(const OwnedEvent& event) { return cudaEventQuery(event.get()) != cudaErrorNotReady; }

}  // namespace

bool SharedPasses::Request::MayShareWith(const Request& other) const {
  return tenant == other.tenant && product.HasMatrixOf(other.product) &&
         product.alpha == other.product.alpha;
}

absl::Status SharedPasses::Join(cudaStream_t stream, const Account& tenant, const GemvArgs& product,
                                Launcher launch) {
  const Request request = {stream, &tenant, product};
  MutexLock lock(mutex_);
  const bool has_company = RunningPass(request) != nullptr || OpenParty(request) != nullptr;
  lock.unlock();
  if (has_company) {
    // Another stream may read this product's vector and write its result, and only this wait puts
    // that after the work that prepares them.
    TY_RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream)));
    TY_ASSIGN_OR_RETURN(const bool is_queued, GoWithParty(request, launch));
    if (is_queued) return absl::OkStatus();
  }
  return StartPass(std::array{&request}, launch).status();
}

std::shared_ptr<const SharedPasses::Pass> SharedPasses::RunningPass(const Request& request) {
  passes_.remove_if([](const auto& pass) { return IsReached(pass->end); });
  // A pass that has not started may lie behind any amount of other work.
  const auto found = std::ranges::find_if(passes_, [&](const auto& pass) {
    return pass->leader.stream != request.stream && pass->leader.MayShareWith(request) &&
           IsReached(pass->start);
  });
  return found == passes_.end() ? nullptr : *found;
}

std::shared_ptr<SharedPasses::Party> SharedPasses::OpenParty(const Request& request) const {
  const auto found = std::ranges::find_if(parties_, [&](const auto& party) {
    return std::ssize(party->members) < kMostSharedVectors &&
           party->members.front()->MayShareWith(request);
  });
  return found == parties_.end() ? nullptr : *found;
}

absl::StatusOr<bool> SharedPasses::GoWithParty(const Request& request, Launcher launch) {
  MutexLock lock(mutex_);
  if (const std::shared_ptr<Party> party = OpenParty(request)) {
    party->members.push_back(&request);
    while (!party->has_left) party->left.Wait(mutex_);
    if (party->pass == nullptr) return false;
    TY_RETURN_IF_ERROR(
        Check(cudaStreamWaitEvent(request.stream, party->pass->end.get(), cudaEventWaitDefault)));
    return true;
  }

  const std::shared_ptr<const Pass> running = RunningPass(request);
  if (running == nullptr) return false;
  const std::shared_ptr<Party> party = parties_.emplace_back(std::make_shared<Party>());
  party->members.push_back(&request);
  lock.unlock();
  // An error sticks, so the launch reports it.
  cudaEventSynchronize(running->end.get());
  lock.lock();
  parties_.remove(party);
  lock.unlock();
  // There may be scratch memory for each product alone, though not for all together.
  std::shared_ptr<const Pass> pass = StartPass(party->members, launch).value_or(nullptr);
  lock.lock();
  party->pass = std::move(pass);
  party->has_left = true;
  party->left.NotifyAll();
  return party->pass != nullptr;
}

absl::StatusOr<std::shared_ptr<const SharedPasses::Pass>> SharedPasses::StartPass(
    std::span<const Request* const> members, Launcher launch) {
  const auto pass = std::make_shared<Pass>(Pass{.leader = *members.front()});
  std::vector<const GemvArgs*> products(members.size());
  std::ranges::transform(members, products.begin(),
                         [](const Request* each) { return &each->product; });
  // This comes first, so that once the kernels are queued only a broken device can fail.
  TY_RETURN_IF_ERROR(Ensure(pass->end, cudaEventCreateWithFlags, cudaEventDisableTiming));
  TY_RETURN_IF_ERROR(Record(pass->start, pass->leader.stream));
  TY_RETURN_IF_ERROR(launch(products));
  TY_RETURN_IF_ERROR(Record(pass->end, pass->leader.stream));
  const MutexLock lock(mutex_);
  return passes_.emplace_back(pass);
}

}  // namespace tensoryard::cuda

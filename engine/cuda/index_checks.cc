#include "engine/cuda/index_checks.h"

#include "engine/backend/index_errors.h"

namespace tensoryard::cuda {
namespace {

absl::Status ErrorOf(const IndexFault& fault) {
  using enum IndexFault::Kind;
  switch (fault.kind) {
    case kNone: break;
    case kOffAxis: return IndexOffAxis(fault.index, fault.extent);
    case kSparse: return BadSparseIndex(fault.index, fault.extent);
    case kSparseInRow: return InRow(fault.row, BadSparseIndex(fault.index, fault.extent));
    case kRowPointers: return BadRowPointers(fault.row, fault.index, fault.end, fault.extent);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FaultReporter> IndexChecks::Open(cudaStream_t stream) {
  if (faults_ == nullptr) {
    constexpr std::size_t kClaimBytes = 2 * sizeof(Counter);
    TY_RETURN_IF_ERROR(
        Ensure(claim_, [](void** memory) { return cudaMalloc(memory, kClaimBytes); }));
    TY_RETURN_IF_ERROR(Check(cudaMemsetAsync(claim_.get(), 0, kClaimBytes, stream)));
    TY_RETURN_IF_ERROR(Ensure(faults_, AllocatePinned, kMostPending * sizeof(IndexFault)));
  }
  if (!std::exchange(is_open_, true)) {
    ++opened_;
    for (std::uint64_t seen = finished_; opened_ - seen > kMostPending; seen = finished_)
      finished_.wait(seen);
    FaultOf(opened_).kind = IndexFault::Kind::kNone;
  }
  auto* const words = static_cast<Counter*>(claim_.get());
  return FaultReporter{opened_, words, words + 1, &FaultOf(opened_)};
}

absl::AnyInvocable<void(absl::Status)> IndexChecks::Close(
    absl::AnyInvocable<void(absl::Status)> done) {
  is_open_ = false;
  return [self = shared_from_this(), number = opened_,
          done = std::move(done)](absl::Status status) mutable {
    if (status.ok()) status = ErrorOf(self->FaultOf(number));
    ++self->finished_;
    self->finished_.notify_all();
    done(std::move(status));
  };
}

}  // namespace tensoryard::cuda

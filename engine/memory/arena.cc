#include "engine/memory/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>

#include "engine/core/assertion.h"
#include "engine/memory/host_pool.h"

namespace tensoryard {
namespace {

// A move holds new readers back for at most this long, while it waits for those at work.
constexpr std::chrono::milliseconds kLongestWaitToMove{250};

std::int64_t PageBelow(std::int64_t offset) { return offset - (offset % HostPool::PageBytes()); }
std::int64_t PageAbove(std::int64_t offset) { return RoundUp(offset, HostPool::PageBytes()); }

// Moves pages to a mapping of `room` bytes, or gives null. Huge pages move whole, since they keep
// their alignment.
std::byte* MovePages(std::byte* from, std::int64_t bytes, std::int64_t room) {
  constexpr std::int64_t kSlack = HostPool::kHugePage;
  void* reserved =
      mmap(nullptr, room + kSlack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) return nullptr;
  auto* const start = static_cast<std::byte*>(reserved);
  const auto lead = static_cast<std::int64_t>(
      (reinterpret_cast<std::uintptr_t>(from) - reinterpret_cast<std::uintptr_t>(start)) % kSlack);
  std::byte* const to = start + lead;
  if (lead > 0) munmap(start, lead);
  munmap(to + room, kSlack - lead);
  if (mremap(from, bytes, room, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED) {
    // The kernel may have freed the reservation already, and another thread may have its addresses
    // by now. So it is left, which costs addresses and no memory.
    return nullptr;
  }
  // The last huge page is only partly used, which a small arena cannot afford.
  madvise(to, room, bytes >= 8 * HostPool::kHugePage ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return to;
}

}  // namespace

struct Arena::Pinned {
  explicit Pinned(Lease pinned) : lease(std::move(pinned)) {}
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() {
    const MutexLock lock(arena->mutex_);
    if (--arena->pins_ > 0) return;
    arena->is_stuck_ = false;
    if (arena->waits_to_move_) arena->changed_.NotifyAll();
  }

  Lease lease;
  Arena* arena = nullptr;
};

Arena::Arena(std::shared_ptr<Buffer> buffer)
    : buffer_(std::move(buffer)), mapped_{0, buffer_->bytes()}, data_(buffer_->host_data()) {}

Arena::~Arena() {
  if (buffer_ == nullptr) munmap(data_, mapped_.size());
}

void Arena::Count(ByteRange range, int change) {
  if (range.size() == 0) return;
  const auto boundary = [&](std::int64_t offset) {
    mutex_.AssumeHeld();
    return leases_.emplace(offset, std::prev(leases_.upper_bound(offset))->second).first;
  };
  const auto first = boundary(range.begin);
  const auto last = boundary(range.end);
  std::int64_t freed = 0;
  for (auto step = first; step != last; ++step) {
    step->second += change;
    if (step->second == 0) freed += std::next(step)->first - step->first;
  }
  for (const auto step : {first, last}) {
    if (step != leases_.begin() && std::prev(step)->second == step->second) leases_.erase(step);
  }
  if (freed == 0 || buffer_ != nullptr) return;
  FreePagesWithin(range);
  charge_.Refund(freed);
}

void Arena::FreePagesWithin(ByteRange range) {
  for (auto step = std::prev(leases_.upper_bound(range.begin));
       step != leases_.end() && step->first < range.end; ++step) {
    if (step->second > 0) continue;
    const auto next = std::next(step);
    const std::int64_t begin = std::max(PageAbove(step->first), mapped_.begin);
    const std::int64_t end = next == leases_.end() ? mapped_.end : PageBelow(next->first);
    if (begin < end) madvise(At(begin), end - begin, MADV_DONTNEED);
  }
}

bool Arena::HasAtMost(int leases, ByteRange range) const {
  return range.size() <= 0 ||
         std::all_of(std::prev(leases_.upper_bound(range.begin)), leases_.lower_bound(range.end),
                     [&](const auto& step) { return step.second <= leases; });
}

bool Arena::IsFreeFor(ByteRange own, ByteRange wanted) const {
  if (buffer_ != nullptr && buffer_.use_count() > 1) return false;
  return HasAtMost(1, {wanted.begin, std::min(wanted.end, own.end)}) &&
         HasAtMost(0, {own.end, wanted.end});
}

std::int64_t Arena::LeasedBytes() const {
  std::int64_t bytes = 0;
  for (auto step = leases_.begin(); step != leases_.end(); ++step) {
    if (step->second > 0) bytes += std::next(step)->first - step->first;
  }
  return bytes;
}

bool Arena::WaitUntilUnpinned() {
  if (pins_ == 0 || is_stuck_ || waits_to_move_) return pins_ == 0;
  const auto give_up = std::chrono::steady_clock::now() + kLongestWaitToMove;
  waits_to_move_ = true;
  while (pins_ > 0 && std::chrono::steady_clock::now() < give_up)
    changed_.WaitUntil(mutex_, give_up);
  waits_to_move_ = false;
  is_stuck_ = pins_ > 0;
  changed_.NotifyAll();
  return pins_ == 0;
}

bool Arena::MakeRoom(std::int64_t end, std::int64_t most_room) {
  if (buffer_ != nullptr && mapped_.size() < HostPool::kSmallestMapping) return false;
  if (!WaitUntilUnpinned()) return false;
  const auto lowest =
      std::ranges::find_if(leases_, [](const auto& step) { return step.second > 0; });
  const ByteRange old = {mapped_.begin, PageAbove(mapped_.end)};
  const ByteRange kept = {PageBelow(lowest->first), PageAbove(leases_.rbegin()->first)};
  const std::int64_t leased = LeasedBytes();
  // An old snapshot that a sliding window has left far behind would make the mapping ever longer.
  if (kept.size() > 2 * PageAbove(leased) + HostPool::kHugePage) return false;
  const std::int64_t needed = std::max(end, kept.end) - kept.begin;
  const std::int64_t room = PageAbove(needed + std::min(3 * needed, most_room));
  std::byte* const moved = MovePages(At(kept.begin), kept.size(), room);
  if (moved == nullptr) return false;
  if (old.begin < kept.begin) munmap(At(old.begin), kept.begin - old.begin);
  if (kept.end < old.end) munmap(At(kept.end), old.end - kept.end);
  mapped_ = {kept.begin, kept.begin + room};
  data_ = moved;
  if (buffer_ != nullptr) {
    charge_ += Charge(std::exchange(buffer_, nullptr)->TakeHostBlock());
    charge_.Refund(charge_.bytes() - leased);
    FreePagesWithin(kept);
  }
  return true;
}

Arena::Lease::Lease(const Tensor& dense)
    : arena_(std::make_shared<Arena>(dense.buffer())), range_(dense.span()) {
  const MutexLock lock(arena_->mutex_);
  arena_->Count(range_, 1);
}

Arena::Lease& Arena::Lease::operator=(Lease&& other) noexcept {
  const Lease old(std::move(*this));
  arena_ = std::move(other.arena_);
  range_ = other.range_;
  return *this;
}

Arena::Lease::~Lease() {
  if (arena_ == nullptr) return;
  const MutexLock lock(arena_->mutex_);
  arena_->Count(range_, -1);
}

bool Arena::Lease::is_in_use() const {
  const MutexLock lock(arena_->mutex_);
  return arena_->pins_ > 0;
}

bool Arena::Lease::IsAloneIn(ByteRange range) const {
  const MutexLock lock(arena_->mutex_);
  return arena_->IsFreeFor(range_, range);
}

Arena::Lease Arena::Lease::Part(ByteRange range) const {
  TY_ASSERT(range_.Contains(range));
  const MutexLock lock(arena_->mutex_);
  arena_->Count(range, 1);
  return {arena_, range};
}

std::shared_ptr<Buffer> Arena::Lease::Pin(ByteRange range) const {
  auto pinned = std::make_shared<Pinned>(Part(range));
  Arena& arena = *arena_;
  pinned->arena = &arena;
  const MutexLock lock(arena.mutex_);
  while (arena.waits_to_move_) arena.changed_.Wait(arena.mutex_);
  ++arena.pins_;
  return std::make_shared<Buffer>(std::span(arena.At(range.begin), range.size()),
                                  std::move(pinned));
}

absl::StatusOr<bool> Arena::Lease::Claim(ByteRange range, Streams& streams) {
  Arena& arena = *arena_;
  if (!IsAloneIn(range)) return false;
  // This may evict another version of the name, and so must come before the lock.
  Stream& host = streams.host();
  const std::int64_t growth = std::max<std::int64_t>(range.end - range_.end, 0);
  TY_ASSIGN_OR_RETURN(Charge charge, growth > 0 ? host.device().Reserve(growth, host) : Charge());

  const MutexLock lock(arena.mutex_);
  const bool is_borrowed = arena.buffer_ != nullptr;
  if (is_borrowed && !arena.buffer_->ClaimForWriting(Placement::kHost, streams)) return false;
  // A buffer can neither grow nor give pages back.
  const bool moves = is_borrowed ? range_.begin > 0 || range.end != arena.mapped_.end
                                 : range.end > arena.mapped_.end;
  if (moves && !arena.MakeRoom(range.end, host.device().budget().limit())) return false;
  if (!arena.IsFreeFor(range_, range)) return false;
  arena.Count({range_.end, range_.end + growth}, 1);
  arena.charge_ += std::move(charge);
  range_.end += growth;
  return true;
}

}  // namespace tensoryard

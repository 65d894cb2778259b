#include "engine/store/memory_rows.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/memory/host_pool.h"
#include "engine/memory/paging.h"

namespace tensoryard {

MemoryRows::MemoryRows(const Tensor& dense) {
  if (dense.byte_size() > 0) BeJoinedIn(Arena::Lease(dense));
}

void MemoryRows::BeJoinedIn(Arena::Lease lease) {
  const ByteRange range = lease.range();
  *this = MemoryRows();
  pieces_ = Rope<Piece>(std::array{Piece{nullptr, range.begin, range.size()}});
  lease_ = std::move(lease);
  placed_bytes_ = range.size();
}

MemoryRows MemoryRows::Spliced(const Splices& splices) const {
  MemoryRows next;
  next.pieces_ = pieces_.Spliced(splices);
  if (next.size() == 0) return next;
  next.is_joined_ = is_joined_ && splices.empty();
  next.placed_bytes_ = placed_bytes_;
  next.splice_count_ = splice_count_ + std::ssize(splices);
  next.replaced_bytes_ = replaced_bytes_;
  next.appended_bytes_ = appended_bytes_;
  next.has_gaps_ = has_gaps_;
  // Dropping the first rows only moves the start of the lease.
  std::int64_t dropped = 0;
  for (const Splice<Piece>& splice : splices) {
    next.replaced_bytes_ += splice.range.size();
    if (splice.range.begin == dropped && splice.pieces.empty()) {
      dropped = splice.range.end;
      continue;
    }
    next.placed_bytes_ = std::min(next.placed_bytes_, splice.range.begin);
    if (splice.range.size() == 0) next.appended_bytes_ += splice.added_bytes();
    next.has_gaps_ |= splice.added_bytes() < splice.range.size() && splice.range.end < size();
  }
  next.placed_bytes_ = std::max<std::int64_t>(next.placed_bytes_ - dropped, 0);
  if (lease_ && dropped < lease_->range().size())
    next.lease_ = lease_->Part({lease_->range().begin + dropped, lease_->range().end});
  return next;
}

ByteRange MemoryRows::UnplacedRange() const {
  return ByteRange{placed_bytes_, size()}.Shifted(lease_ ? lease_->range().begin : 0);
}

bool MemoryRows::IsLightlyPatched() const {
  // A part that has a patch in it costs a copy of that part.
  return !is_joined_ && lease_ && splice_count_ <= size() / (32 * kMiB) &&
         !lease_->IsAloneIn(UnplacedRange());
}

std::optional<Pager::Loan> MemoryRows::Lend(ByteRange range) const {
  const Piece piece = pieces_.From(range.begin);
  if (piece.bytes < range.size()) return std::nullopt;
  if (piece.loose == nullptr && lease_)
    return Pager::Loan{lease_->Pin({piece.offset, piece.offset + range.size()})};
  const std::span bytes(piece.loose->host_data() + piece.offset, range.size());
  return Pager::Loan{std::make_shared<Buffer>(bytes, piece.loose)};
}

absl::Status MemoryRows::Read(std::int64_t offset, std::span<std::byte> to, Stream& host) const {
  const std::shared_ptr<Buffer> arena = lease_ ? lease_->Pin(lease_->range()) : nullptr;
  const std::int64_t origin = lease_ ? lease_->range().begin : 0;
  absl::Status status;
  pieces_.ForEach({offset, offset + std::ssize(to)}, [&](std::int64_t position,
                                                         const Piece& piece) {
    const std::byte* from = piece.loose != nullptr ? piece.loose->host_data() + piece.offset
                                                   : arena->host_data() + (piece.offset - origin);
    if (status.ok()) status = host.CopyFromHost(&to[position - offset], from, piece.bytes);
  });
  return status;
}

absl::StatusOr<bool> MemoryRows::JoinInPlace(Streams& streams) {
  if (!lease_) return false;
  TY_ASSIGN_OR_RETURN(const bool is_claimed, lease_->Claim(UnplacedRange(), streams));
  if (!is_claimed) return false;
  const std::int64_t origin = lease_->range().begin;
  const std::shared_ptr<Buffer> arena = lease_->Pin(lease_->range());
  // Pieces of the arena only ever move down, so none is overwritten before its turn. The session's
  // stream would stop half way if it were cancelled, so it is not used.
  Account::Copies& copies = streams.host().account().copies(Direction::kHostToHost);
  pieces_.ForEach({placed_bytes_, size()}, [&](std::int64_t position, const Piece& piece) {
    std::byte* to = arena->host_data() + position;
    const std::byte* from = piece.loose != nullptr ? piece.loose->host_data() + piece.offset
                                                   : arena->host_data() + (piece.offset - origin);
    if (to == from) return;
    std::memmove(to, from, piece.bytes);
    copies.bytes += piece.bytes;
  });
  BeJoinedIn(lease_->Part({origin, origin + size()}));
  return true;
}

absl::Status MemoryRows::JoinByCopy(const Executor& host) {
  TY_ASSIGN_OR_RETURN(const Tensor copy, host.AllocateBytes(size()));
  Stream& stream = host.stream();
  TY_RETURN_IF_ERROR(CountCopy(stream.account(), Direction::kHostToHost, size(), stream, [&] {
    return Read(0, std::span(copy.host_data(), size()), stream);
  }));
  BeJoinedIn(Arena::Lease(copy));
  return absl::OkStatus();
}

absl::Status MemoryRows::Join(const Executor& host) {
  if (is_joined_) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const bool is_done, JoinInPlace(host.streams()));
  return is_done ? absl::OkStatus() : JoinByCopy(host);
}

absl::Status MemoryRows::JoinIfDue(const Executor& host) {
  if (is_joined_) return absl::OkStatus();
  // A piece costs memory and time of its own, as if it had this many bytes.
  constexpr std::int64_t kCostOfASplice = 4 * kKiB;
  const bool can_grow = lease_ && lease_->range().size() >= HostPool::kSmallestMapping;
  // Loose rows would need their memory twice to be joined, so they must not grow to fill it.
  if (!can_grow || replaced_bytes_ + (splice_count_ * kCostOfASplice) > size() / 4 ||
      appended_bytes_ > MemoryCapacity(host) / 16) {
    return Join(host);
  }
  return has_gaps_ ? absl::OkStatus() : JoinInPlace(host.streams()).status();
}

}  // namespace tensoryard

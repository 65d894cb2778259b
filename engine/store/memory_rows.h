#pragma once

#include <optional>

#include "engine/memory/arena.h"
#include "engine/store/rope.h"

namespace tensoryard {

// The bytes of one version of a name, in host memory. Most lie in an arena that it shares with the
// versions before it. What a change brought lies loose, in other buffers, until it is *joined*:
// moved to its place in the arena, once no other version can see that place.
class MemoryRows {
 public:
  struct Piece {
    Piece Part(ByteRange range) const { return {loose, offset + range.begin, range.size()}; }
    bool Continues(const Piece& before) const {
      return loose == before.loose && offset == before.offset + before.bytes;
    }

    std::shared_ptr<Buffer> loose;  // Null for bytes of the arena.
    std::int64_t offset;
    std::int64_t bytes;
  };
  using Splices = std::vector<Splice<Piece>>;

  MemoryRows() = default;
  // Shares the bytes of a dense tensor on the host.
  explicit MemoryRows(const Tensor& dense);

  // Only a splice at the end may add more bytes than it takes away.
  MemoryRows Spliced(const Splices& splices) const;

  std::int64_t size() const { return pieces_.size(); }
  bool is_joined() const { return is_joined_; }
  bool is_in_use() const { return lease_ && lease_->is_in_use(); }
  bool IsTogether(ByteRange range) const { return pieces_.From(range.begin).bytes >= range.size(); }
  // Whether other versions keep it from joining in place, and it has had few changes since it was
  // joined.
  bool IsLightlyPatched() const;

  std::optional<Pager::Loan> Lend(ByteRange range) const;
  absl::Status Read(std::int64_t offset, std::span<std::byte> to, Stream& host) const;

  // Joins in place if it can, and otherwise copies all the bytes to a new arena.
  absl::Status Join(const Executor& host);
  // After a change: joins if that costs no more than a few times what the changes since the last
  // join have.
  absl::Status JoinIfDue(const Executor& host);

 private:
  ByteRange UnplacedRange() const;
  absl::StatusOr<bool> JoinInPlace(Streams& streams);
  absl::Status JoinByCopy(const Executor& host);
  void BeJoinedIn(Arena::Lease lease);

  Rope<Piece> pieces_;
  // Its range starts at the place of byte 0. No byte of the arena lies before its place.
  std::optional<Arena::Lease> lease_;
  bool is_joined_ = true;

  // The rest describes the changes since the last join.
  std::int64_t placed_bytes_ = 0;  // So many at the start are in their places.
  std::int64_t splice_count_ = 0;
  std::int64_t replaced_bytes_ = 0;
  std::int64_t appended_bytes_ = 0;
  bool has_gaps_ = false;  // Whether rows were removed from the middle.
};

}  // namespace tensoryard

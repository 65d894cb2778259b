#pragma once

#include <optional>

#include "engine/memory/arena.h"
#include "engine/store/rope.h"

namespace tensoryard {

// The bytes of one version of a name, in host memory. Most lie in an arena that is shared with
// earlier versions. The bytes that a change brought stay *loose*, in other buffers, until they are
// *joined*: moved to their place in the arena, once no other version can see that place.
class MemoryRows {
 public:
  // A run of bytes, in the arena or in a loose buffer.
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

  // Returns the rows with the splices applied. Only a splice at the end may add more bytes than it
  // removes.
  MemoryRows Spliced(const Splices& splices) const;

  std::int64_t size() const { return pieces_.size(); }
  bool is_joined() const { return is_joined_; }
  bool is_in_use() const { return lease_ && lease_->is_in_use(); }
  bool IsTogether(ByteRange range) const { return pieces_.From(range.begin).bytes >= range.size(); }
  // Whether the rows have had only a few changes since they were joined, and other versions keep
  // them from being joined in place.
  bool IsLightlyPatched() const;

  std::optional<Pager::Loan> Lend(ByteRange range) const;
  absl::Status Read(std::int64_t offset, std::span<std::byte> to, Stream& host) const;

  // Joins in place if it can, and otherwise copies all the bytes to a new arena.
  absl::Status Join(const Executor& host);
  // Call this after a change. It joins if that costs no more than a few times what the changes
  // since the last join have cost.
  absl::Status JoinIfDue(const Executor& host);

 private:
  ByteRange UnplacedRange() const;
  absl::StatusOr<bool> JoinInPlace(Streams& streams);
  absl::Status JoinByCopy(const Executor& host);
  void BeJoinedIn(Arena::Lease lease);

  Rope<Piece> pieces_;
  // The lease starts where byte 0 belongs. A byte that is in the arena lies at or after the place
  // where it belongs, so joining only moves bytes down.
  std::optional<Arena::Lease> lease_;
  bool is_joined_ = true;

  // The remaining members describe the changes since the last join.
  std::int64_t placed_bytes_ = 0;  // This many leading bytes are already in place.
  std::int64_t splice_count_ = 0;
  std::int64_t replaced_bytes_ = 0;
  std::int64_t appended_bytes_ = 0;
  bool has_gaps_ = false;  // Whether rows were removed from the middle.
};

}  // namespace tensoryard

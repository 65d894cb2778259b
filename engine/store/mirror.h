#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/memory/executor.h"
#include "engine/store/rope.h"

namespace tensoryard {

// The copy of a version's bytes on the accelerator. After a change it holds an earlier version's
// copy and records which bytes that copy lacks, so that only those need be uploaded. It is a cache,
// which the accelerator may evict at any time.
class Mirror {
 public:
  // Records that a change replaced `range` with `bytes` new bytes.
  struct Replacement {
    ByteRange range;
    std::int64_t bytes;
  };

  Mirror() = default;
  // Mirrors a dense tensor that is on the accelerator.
  explicit Mirror(const Tensor& dense);

  bool exists() const { return kept_ != nullptr; }
  Mirror After(std::span<const Replacement> replacements) const;

  // Returns nullopt unless the mirror has all of the range in one piece.
  std::optional<Pager::Loan> Lend(ByteRange range) const;
  // Brings the copy up to date, and lends all of it. `read` supplies missing bytes from the host.
  absl::StatusOr<Pager::Loan> Complete(const Executor& accelerator, std::int64_t size,
                                       absl::FunctionRef<absl::StatusOr<Tensor>(ByteRange)> read);

 private:
  class Kept;

  struct Piece {
    Piece Part(ByteRange range) const {
      return {is_lacking, is_lacking ? 0 : offset + range.begin, range.size()};
    }
    bool Continues(const Piece& before) const {
      return is_lacking == before.is_lacking &&
             (is_lacking || offset == before.offset + before.bytes);
    }

    bool is_lacking;
    std::int64_t offset;
    std::int64_t bytes;
  };

  std::shared_ptr<const Kept> kept_;
  Rope<Piece> pieces_;
  std::int64_t replacement_count_ = 0;
};

}  // namespace tensoryard

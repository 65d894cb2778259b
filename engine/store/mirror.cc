#include "engine/store/mirror.h"

#include <algorithm>
#include <array>

#include "engine/memory/paging.h"

namespace tensoryard {

// Keeps a buffer until the accelerator evicts it, or no version wants it any more.
class Mirror::Kept {
 public:
  explicit Kept(const std::shared_ptr<Buffer>& buffer) : buffer_(buffer) { buffer->KeepAsCache(); }
  Kept(const Kept&) = delete;
  Kept& operator=(const Kept&) = delete;
  ~Kept() {
    if (const std::shared_ptr<Buffer> alive = buffer()) alive->StopKeeping();
  }

  std::shared_ptr<Buffer> buffer() const { return buffer_.lock(); }

 private:
  const std::weak_ptr<Buffer> buffer_;
};

Mirror::Mirror(const Tensor& dense)
    : kept_(std::make_shared<Kept>(dense.buffer())),
      pieces_(std::array{Piece{false, dense.byte_offset(), dense.byte_size()}}) {}

Mirror Mirror::After(std::span<const Replacement> replacements) const {
  // Each piece takes a call to the accelerator, in which this many bytes could be uploaded.
  constexpr std::int64_t kCostOfAPiece = 64 * kKiB;
  Mirror next;
  std::vector<Splice<Piece>> splices;
  next.replacement_count_ = replacement_count_;
  for (const auto& [range, bytes] : replacements) {
    splices.push_back({range});
    if (bytes > 0) splices.back().pieces.push_back({true, 0, bytes});
    // Rows that come at the end, or go at the start, make no more pieces.
    if (range.begin > 0 && range.begin < pieces_.size()) ++next.replacement_count_;
  }
  if (!exists() || next.replacement_count_ > 16 + (pieces_.size() / kCostOfAPiece)) return {};
  next.kept_ = kept_;
  next.pieces_ = pieces_.Spliced(splices);
  return next;
}

std::optional<Pager::Loan> Mirror::Lend(ByteRange range) const {
  std::shared_ptr<Buffer> buffer = exists() ? kept_->buffer() : nullptr;
  if (buffer == nullptr) return std::nullopt;
  const Piece piece = pieces_.From(range.begin);
  if (piece.is_lacking || piece.bytes < range.size()) return std::nullopt;
  return Pager::Loan{std::move(buffer), piece.offset, /*is_on_accelerator=*/true};
}

absl::StatusOr<Pager::Loan> Mirror::Complete(
    const Executor& accelerator, std::int64_t size,
    absl::FunctionRef<absl::StatusOr<Tensor>(ByteRange)> read) {
  // If there is no room for both copies, this evicts the old one.
  TY_ASSIGN_OR_RETURN(const Tensor copy, accelerator.AllocateBytes(size));
  const std::shared_ptr<Buffer> old = exists() ? kept_->buffer() : nullptr;
  const auto fill = [&](std::int64_t position, const Piece& piece) -> absl::Status {
    const std::int64_t end = position + piece.bytes;
    if (!piece.is_lacking) {
      const Tensor to = copy.Part(0, position, end);
      return accelerator.Assign(to, to.MovedTo(old, piece.offset));
    }
    for (const std::int64_t step = PartBytes(accelerator); position < end; position += step) {
      const ByteRange range = {position, std::min(position + step, end)};
      TY_ASSIGN_OR_RETURN(const Tensor bytes, read(range));
      TY_RETURN_IF_ERROR(accelerator.Assign(copy.Part(0, range.begin, range.end), bytes));
    }
    return absl::OkStatus();
  };
  absl::Status status;
  if (old == nullptr) {
    status = fill(0, {true, 0, size});
  } else {
    pieces_.ForEach({0, size}, [&](std::int64_t position, const Piece& piece) {
      if (status.ok()) status = fill(position, piece);
    });
  }
  TY_RETURN_IF_ERROR(status);
  *this = Mirror(copy);
  return Pager::Loan{copy.buffer(), 0, /*is_on_accelerator=*/true};
}

}  // namespace tensoryard

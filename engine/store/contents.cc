#include "engine/store/contents.h"

#include <algorithm>

#include "engine/core/status.h"
#include "engine/memory/executor.h"

namespace tensoryard {

std::int64_t RowBytes(const TensorType& type) {
  return ElementCount(std::span(type.shape).subspan(std::min(type.rank(), 1))) *
         ItemSize(type.dtype);
}

Tensor RowRange(const Tensor& tensor, std::int64_t first, std::int64_t end) {
  if (tensor.rank() == 0) return tensor;
  Shape shape = tensor.shape();
  shape[0] = end - first;
  const std::int64_t offset = ElementCount(shape) == 0 ? 0 : first * tensor.strides()[0];
  return tensor.View(std::move(shape), tensor.strides(), offset);
}

Contents Contents::LastChunk() const {
  Contents last;
  if (chunks_.empty()) return last;
  std::optional<Tensor> tensor;
  if (!held_.empty()) {
    const std::int64_t end = RowCount(held_.back().type());
    tensor = RowRange(held_.back(), end - chunks_.back().rows, end);
  }
  last.Add(chunks_.back(), std::move(tensor));
  return last;
}

void Contents::Add(Chunk chunk, std::optional<Tensor> tensor) {
  evicted_.reset();
  if (chunk.rows == 0) return;
  rows_ += chunk.rows;
  if (tensor) {
    held_rows_ += chunk.rows;
    held_.push_back(*std::move(tensor));
  }
  chunks_.push_back(std::move(chunk));
}

Contents::Cut Contents::PlanCut(std::int64_t first, std::int64_t end) const {
  Cut cut;
  auto stop = chunks_.end();
  for (std::int64_t left = rows_; left > end; left -= stop->rows)
    cut.dropped.push_back((--stop)->file);
  for (auto chunk = chunks_.begin(); chunk != stop; first -= chunk++->rows) {
    if (first < chunk->rows) {
      cut.skipped_rows = chunk->skipped_rows + first;
      break;
    }
    cut.dropped.push_back(chunk->file);
  }
  return cut;
}

void Contents::Keep(std::int64_t first, std::int64_t end) {
  evicted_.reset();
  const std::int64_t first_held = rows_ - held_rows_;
  KeepHeld(std::max<std::int64_t>(first - first_held, 0),
           std::max<std::int64_t>(end - first_held, 0));
  for (; rows_ > end; chunks_.pop_back()) rows_ -= chunks_.back().rows;
  rows_ -= first;
  for (; first > 0 && first >= chunks_.front().rows; chunks_.pop_front())
    first -= chunks_.front().rows;
  if (first == 0) return;
  chunks_.front().rows -= first;
  chunks_.front().skipped_rows += first;
}

void Contents::KeepHeld(std::int64_t first, std::int64_t end) {
  for (std::int64_t extra = held_rows_ - end; extra > 0;) {
    const std::int64_t rows = RowCount(held_.back().type());
    rows <= extra ? held_.pop_back() : void(held_.back() = RowRange(held_.back(), 0, rows - extra));
    extra -= rows;
  }
  for (std::int64_t extra = first; extra > 0;) {
    const std::int64_t rows = RowCount(held_.front().type());
    rows <= extra ? held_.pop_front() : void(held_.front() = RowRange(held_.front(), extra, rows));
    extra -= rows;
  }
  held_rows_ = end - first;
}

absl::StatusOr<Tensor> Contents::Join(const NameInfo& info, Streams& streams) {
  if (is_joined() && !held_.empty()) return held_.front().PlacedOn(info.placement);
  TensorType type = info.type;
  if (type.rank() > 0) type.shape[0] = rows_;
  const bool on_host = !is_in_memory() || std::ranges::all_of(held_, &Tensor::host_data);
  TY_ASSIGN_OR_RETURN(const Executor executor,
                      Executor::Create(streams, on_host ? Placement::kHost : info.placement));
  absl::StatusOr<Tensor> joined = executor.Allocate(type);
  if (!joined.ok() && on_host && !held_.empty() && chunks_.back().file != nullptr) {
    // There may be room for the rows once, if not twice.
    Evict();
    joined = executor.Allocate(type);
  }
  TY_RETURN_IF_ERROR(joined.status());
  TY_RETURN_IF_ERROR(ReadInto(*joined, streams.host()));
  std::int64_t row = rows_ - held_rows_;
  for (const Tensor& piece : held_) {
    const std::int64_t end = row + RowCount(piece.type());
    TY_RETURN_IF_ERROR(executor.Assign(RowRange(*joined, std::exchange(row, end), end), piece));
  }
  return joined->PlacedOn(info.placement);
}

absl::Status Contents::ReadInto(const Tensor& joined, const Stream& host) const {
  const std::int64_t row_bytes = RowBytes(joined.type());
  std::int64_t row = 0;
  for (auto chunk = chunks_.begin(); row < rows_ - held_rows_; row += chunk++->rows) {
    TY_RETURN_IF_ERROR(chunk->file->Read(
        chunk->skipped_rows * row_bytes,
        std::span(joined.host_data() + (row * row_bytes), chunk->rows * row_bytes), host));
  }
  return absl::OkStatus();
}

void Contents::Hold(const Tensor& joined) {
  if (rows_ == 0) return;
  held_ = {joined};
  held_rows_ = rows_;
}

std::list<Tensor> Contents::Evict() {
  if (is_joined() && !held_.empty()) evicted_.emplace(held_.front());
  held_rows_ = 0;
  return std::exchange(held_, {});
}

void Contents::Revive() {
  if (!evicted_) return;
  if (const std::optional<Tensor> alive = evicted_->Lock()) Hold(*alive);
  evicted_.reset();
}

}  // namespace tensoryard

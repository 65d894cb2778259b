#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/memory/executor.h"
#include "engine/memory/slices.h"

namespace tensoryard {

// A selection of a name's rows, which can be visited in ascending order.
class RowChoice {
 public:
  // Rows that follow each other both in the name and in the caller's list.
  struct Run {
    std::int64_t first;
    std::int64_t end;
    std::int64_t listed_at;
  };

  explicit RowChoice(AxisSlice slice);
  // `rows` is an integer or a vector of them, where a negative one counts from the end, or a bool
  // for each of the name's rows. If a row is listed twice, the later listing counts.
  static absl::StatusOr<RowChoice> Of(const Executor& host, const Tensor& rows,
                                      std::int64_t row_count);

  std::int64_t listed_rows() const { return listed_rows_; }
  std::int64_t distinct_rows() const { return distinct_rows_; }
  absl::Status ForEachRun(absl::FunctionRef<absl::Status(const Run&)> visit) const;

 private:
  RowChoice(Tensor listings, std::int64_t listed_rows, std::int64_t distinct_rows)
      : listings_(std::move(listings)), listed_rows_(listed_rows), distinct_rows_(distinct_rows) {}

  // One of these two holds the rows. `listings_` has sorted pairs of a row and its position in the
  // caller's list.
  AxisSlice slice_ = {};
  std::optional<Tensor> listings_;
  std::int64_t listed_rows_;
  std::int64_t distinct_rows_;
};

}  // namespace tensoryard

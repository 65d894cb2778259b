#include "engine/store/row_choice.h"

#include <algorithm>

#include "engine/backend/index_errors.h"

namespace tensoryard {
namespace {

struct Listing {
  std::int64_t row;
  std::int64_t place;
};

std::span<Listing> ListingsIn(const Tensor& memory) {
  return {reinterpret_cast<Listing*>(memory.host_data()),
          static_cast<std::size_t>(memory.shape()[0])};
}

absl::StatusOr<Tensor> ListMask(const Executor& host, const Tensor& mask, std::int64_t row_count) {
  if (mask.shape() != Shape{row_count}) {
    return absl::OutOfRangeError(absl::StrFormat("it has %d rows, and the mask has shape %s",
                                                 row_count, FormatShape(mask.shape())));
  }
  TY_ASSIGN_OR_RETURN(const Tensor dense, host.Dense(mask, DType::kBool));
  const std::span flags(dense.host_data(), row_count);
  const std::int64_t count = row_count - std::ranges::count(flags, std::byte{0});
  TY_ASSIGN_OR_RETURN(Tensor memory, host.Allocate({DType::kInt64, {count, 2}}));
  const std::span listings = ListingsIn(memory);
  for (std::int64_t row = 0, place = 0; place < count; ++row) {
    if (flags[row] == std::byte{0}) continue;
    listings[place] = {row, place};
    ++place;
  }
  return memory;
}

absl::StatusOr<Tensor> ListNumbers(const Executor& host, const Tensor& rows,
                                   std::int64_t row_count) {
  // An empty list has no dtype to speak of.
  if (!IsIntegerOrBool(rows.dtype()) && rows.element_count() > 0)
    return TypeError("rows must be integers or bools, got %v", rows.type());
  if (rows.rank() > 1) return InvalidArgument("rows must be a vector, got %v", rows.type());
  TY_ASSIGN_OR_RETURN(const Tensor numbers, host.Copy(rows, DType::kInt64, /*saturate=*/true));
  TY_ASSIGN_OR_RETURN(Tensor memory, host.Allocate({DType::kInt64, {rows.element_count(), 2}}));
  const std::span listings = ListingsIn(memory);
  for (std::int64_t place = 0; place < rows.element_count(); ++place) {
    const auto row = LoadAs<std::int64_t>(DType::kInt64, numbers.host_data(), place);
    if (row < -row_count || row >= row_count) return IndexOffAxis(row, row_count);
    listings[place] = {row < 0 ? row + row_count : row, place};
  }
  std::ranges::sort(listings, {}, [](Listing each) { return std::pair(each.row, -each.place); });
  return memory;
}

}  // namespace

RowChoice::RowChoice(AxisSlice slice)
    : slice_(slice), listed_rows_(slice.count), distinct_rows_(slice.count) {
  if (slice.step < 0) slice_.first += (slice.count - 1) * slice.step;
  slice_.step = std::max<std::int64_t>(std::abs(slice.step), 1);
}

absl::StatusOr<RowChoice> RowChoice::Of(const Executor& host, const Tensor& rows,
                                        std::int64_t row_count) {
  TY_ASSIGN_OR_RETURN(const Tensor on_host, host.ToHost(rows));
  TY_ASSIGN_OR_RETURN(const Tensor memory, rows.dtype() == DType::kBool
                                               ? ListMask(host, on_host, row_count)
                                               : ListNumbers(host, on_host, row_count));
  const std::span listings = ListingsIn(memory);
  const auto repeats = std::ranges::unique(listings, {}, &Listing::row);
  return RowChoice(memory, std::ssize(listings), std::ssize(listings) - std::ssize(repeats));
}

absl::Status RowChoice::ForEachRun(absl::FunctionRef<absl::Status(const Run&)> visit) const {
  if (distinct_rows_ == 0) return absl::OkStatus();
  if (!listings_ && slice_.step == 1) return visit({slice_.first, slice_.first + slice_.count, 0});
  const auto listing = [&](std::int64_t i) {
    return listings_ ? ListingsIn(*listings_)[i] : Listing{slice_.first + (i * slice_.step), i};
  };
  Run run = {listing(0).row, listing(0).row, listing(0).place};
  for (std::int64_t i = 0; i < distinct_rows_; ++i) {
    const auto [row, place] = listing(i);
    if (row != run.end || place - run.listed_at != row - run.first) {
      TY_RETURN_IF_ERROR(visit(run));
      run = {row, row, place};
    }
    ++run.end;
  }
  return visit(run);
}

}  // namespace tensoryard

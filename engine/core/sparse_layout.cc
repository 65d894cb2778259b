#include "engine/core/sparse_layout.h"

#include <bit>
#include <limits>

#include "engine/core/marks.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

// The header as it lies in memory.
struct SparseHeader {
  std::array<char, 8> magic = {'\x89', 'T', 'Y', 'C', 'S', 'R', '\r', '\n'};
  std::uint32_t version = 1;
  std::uint16_t dtype = 0;
  std::uint16_t index_dtype = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t entries = 0;
  std::int64_t unused = 0;
};

// The numbers are in the order of the mark.
std::optional<SparseLayout> LayoutThatFits(const TensorType& packed,
                                           std::span<const std::int64_t> numbers) {
  const auto dtype_at = [&](int i) {
    return numbers[i] <= 255 ? DTypeFromNumber(static_cast<int>(numbers[i])) : std::nullopt;
  };
  if (numbers.size() != 5) return std::nullopt;
  const std::optional<DType> dtype = dtype_at(3);
  const std::optional<DType> index_dtype = dtype_at(4);
  if (!dtype || !index_dtype) return std::nullopt;
  const SparseLayout layout = {numbers[0], numbers[1], numbers[2], *dtype, *index_dtype};
  if (!layout.Check().ok() || packed != TensorType{DType::kUint8, {layout.byte_size()}})
    return std::nullopt;
  return layout;
}

}  // namespace

std::optional<SparseLayout> SparseLayout::OfHeader(const TensorType& packed, const Header& header) {
  const auto fields = std::bit_cast<SparseHeader>(header);
  const std::optional<SparseLayout> layout = LayoutThatFits(
      packed, std::array<std::int64_t, 5>{fields.rows, fields.columns, fields.entries, fields.dtype,
                                          fields.index_dtype});
  return layout && layout->MakeHeader() == header ? layout : std::nullopt;
}

std::optional<SparseLayout> SparseLayout::OfName(const TensorType& packed, std::string_view attrs) {
  return LayoutThatFits(packed, MarkedNumbers(attrs, kSparseMark));
}

DType SparseLayout::IndexDTypeFor(const TensorType& indices, const TensorType& pointers) {
  const auto is_narrow = [](const TensorType& type) {
    return type.dtype == DType::kInt32 &&
           type.element_count() <= std::numeric_limits<std::int32_t>::max();
  };
  return is_narrow(indices) && is_narrow(pointers) ? DType::kInt32 : DType::kInt64;
}

absl::Status SparseLayout::Check() const {
  if (index_dtype != DType::kInt32 && index_dtype != DType::kInt64)
    return TypeError("a packed matrix's indices are int32 or int64, got %v", index_dtype);
  for (const std::int64_t count : {rows, columns, entries}) {
    if (count < 0 || count > kMaxTensorBytes) {
      return InvalidArgument("rows, columns and entries must each be from 0 to %d, got %d",
                             kMaxTensorBytes, count);
    }
  }
  return absl::OkStatus();
}

SparseLayout::Header SparseLayout::MakeHeader() const {
  return std::bit_cast<Header>(SparseHeader{.dtype = static_cast<std::uint16_t>(dtype),
                                            .index_dtype = static_cast<std::uint16_t>(index_dtype),
                                            .rows = rows,
                                            .columns = columns,
                                            .entries = entries});
}

std::string SparseLayout::Marked(std::string_view attrs) const {
  return WithMark(attrs, kSparseMark,
                  std::array{rows, columns, entries, static_cast<std::int64_t>(dtype),
                             static_cast<std::int64_t>(index_dtype)});
}

std::int64_t SparseLayout::entries_offset() const {
  return kHeaderBytes + RoundUp((rows + 1) * ItemSize(index_dtype), 16);
}

std::int64_t SparseLayout::values_offset() const {
  const bool are_first = ItemSize(dtype) >= ItemSize(index_dtype);
  return entries_offset() + (are_first ? 0 : entries * ItemSize(index_dtype));
}

std::int64_t SparseLayout::indices_offset() const {
  const bool are_first = ItemSize(dtype) < ItemSize(index_dtype);
  return entries_offset() + (are_first ? 0 : entries * ItemSize(dtype));
}

std::string SparseLayout::Describe() const {
  return absl::StrFormat("sparse %v (%d, %d) with %d %s", dtype, rows, columns, entries,
                         entries == 1 ? "entry" : "entries");
}

}  // namespace tensoryard

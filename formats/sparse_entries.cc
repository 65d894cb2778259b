#include "formats/sparse_entries.h"

#include <algorithm>
#include <complex>
#include <cstring>
#include <limits>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

using SparseEntry = SparseEntries::Entry;
using Place = std::pair<std::int64_t, std::int64_t>;

Place RowFirst(const SparseEntry& entry) { return {entry.row, entry.column}; }
Place ColumnFirst(const SparseEntry& entry) { return {entry.column, entry.row}; }

void AddValue(DType dtype, SparseEntry& total, const SparseEntry& more) {
  const auto add_as = [&]<typename T>(T) {
    StoreAs(dtype, total.value.data(), 0,
            LoadAs<T>(dtype, total.value.data(), 0) + LoadAs<T>(dtype, more.value.data(), 0));
  };
  if (IsIntegerOrBool(dtype)) {
    add_as(std::uint64_t{});
  } else {
    add_as(Complex<double>{});
  }
}

template <Place (*kPlaceOf)(const SparseEntry&)>
void SortAndMerge(DType dtype, std::vector<SparseEntry>& entries) {
  const auto is_before = [](const SparseEntry& a, const SparseEntry& b) {
    return kPlaceOf(a) < kPlaceOf(b);
  };
  if (!std::ranges::is_sorted(entries, is_before)) std::ranges::stable_sort(entries, is_before);
  std::size_t kept = 0;
  for (const SparseEntry& entry : entries) {
    if (kept > 0 && !is_before(entries[kept - 1], entry)) {
      AddValue(dtype, entries[kept - 1], entry);
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
}

// An array among the bytes of a file.
struct Section {
  std::int64_t offset;
  std::int64_t width;
  std::int64_t count;
};

// Writes what `to`, which starts at `offset`, has of the section. `element(i)` gives the address of
// element i, and is called in order.
template <typename Element>
void FillSection(const Section& section, std::int64_t offset, std::span<std::byte> to,
                 Element element) {
  const std::int64_t end =
      std::min(offset + std::ssize(to), section.offset + (section.width * section.count));
  for (std::int64_t at = std::max(offset, section.offset); at < end;) {
    const auto [index, skipped] = std::div(at - section.offset, section.width);
    const std::int64_t length = std::min(section.width - skipped, end - at);
    std::memcpy(&to[at - offset], static_cast<const std::byte*>(element(index)) + skipped, length);
    at += length;
  }
}

}  // namespace

absl::StatusOr<SparseEntries> SparseEntries::OfDense(const InputArray& dense) {
  const auto& [dtype, shape] = dense.type;
  if (shape.empty() || shape.size() > 2)
    return InvalidArgument("only a matrix can be sparse, and this is %v", dense.type);
  SparseEntries matrix = {shape[0], shape.size() == 2 ? shape[1] : 1, dtype};
  const std::int64_t width = ItemSize(dtype);
  TY_ASSIGN_OR_RETURN(const HostArray room, HostArray::Allocate({DType::kUint8, {kMiB}}));
  for (std::int64_t offset = 0; offset < dense.type.byte_size(); offset += kMiB) {
    const std::span piece = room.bytes().first(std::min(kMiB, dense.type.byte_size() - offset));
    TY_RETURN_IF_ERROR(dense.fill(offset, piece));
    for (std::int64_t i = 0; i < std::ssize(piece) / width; ++i) {
      if (LoadAs<BoolByte>(dtype, piece.data(), i) == BoolByte{}) continue;
      const auto [line, within] =
          std::div((offset / width) + i, dense.column_major ? matrix.rows : matrix.columns);
      TY_RETURN_IF_ERROR(dense.column_major ? matrix.Add(within, line, &piece[i * width])
                                            : matrix.Add(line, within, &piece[i * width]));
    }
  }
  return matrix;
}

absl::StatusOr<SparseEntries> SparseEntries::OfPacked(const OutputArray& packed,
                                                      const SparseLayout& layout) {
  TY_ASSIGN_OR_RETURN(const HostArray bytes, HostArray::Allocate(packed.type));
  std::byte* end = bytes.data.get();
  const auto keep = [&](std::span<const std::byte> piece) {
    end = std::ranges::copy(piece, end).out;
    return absl::OkStatus();
  };
  TY_RETURN_IF_ERROR(packed.send(keep, /*column_major=*/false));
  const HostArray pointers = {{layout.index_dtype, {layout.rows + 1}},
                              {bytes.data, bytes.data.get() + SparseLayout::kHeaderBytes}};
  const std::byte* values = bytes.data.get() + layout.values_offset();
  const std::byte* indices = bytes.data.get() + layout.indices_offset();
  SparseEntries matrix = {layout.rows, layout.columns, layout.dtype};
  matrix.entries.reserve(layout.entries);
  TY_RETURN_IF_ERROR(ForEachInRows(pointers, layout.entries, [&](std::int64_t row, std::int64_t k) {
    return matrix.Add(row, LoadAs<std::int64_t>(layout.index_dtype, indices, k),
                      values + (k * ItemSize(layout.dtype)));
  }));
  return matrix;
}

absl::Status SparseEntries::Add(std::int64_t row, std::int64_t column, const void* value) {
  if (row < 0 || row >= rows || column < 0 || column >= columns) {
    return InvalidArgument("it has an entry at (%d, %d), outside its shape (%d, %d)", row, column,
                           rows, columns);
  }
  std::memcpy(entries.emplace_back(Entry{row, column}).value.data(), value, ItemSize(dtype));
  return absl::OkStatus();
}

absl::Status SparseEntries::ForEachInRows(
    const HostArray& pointers, std::int64_t entries,
    absl::FunctionRef<absl::Status(std::int64_t, std::int64_t)> add) {
  for (std::int64_t row = 0; row + 1 < pointers.type.element_count(); ++row) {
    const auto first = LoadAs<std::int64_t>(pointers.type.dtype, pointers.data.get(), row);
    const auto end = LoadAs<std::int64_t>(pointers.type.dtype, pointers.data.get(), row + 1);
    if (first < 0 || first > end || end > entries) {
      return InvalidArgument("its pointers %d and %d run from entry %d to %d, and there are %d",
                             row, row + 1, first, end, entries);
    }
    for (std::int64_t k = first; k < end; ++k) TY_RETURN_IF_ERROR(add(row, k));
  }
  return absl::OkStatus();
}

void SparseEntries::SortByRows() { SortAndMerge<RowFirst>(dtype, entries); }
void SparseEntries::SortByColumns() { SortAndMerge<ColumnFirst>(dtype, entries); }

SparseLayout SparseEntries::layout() const {
  const std::int64_t count = std::ssize(entries);
  const bool is_narrow =
      std::max({rows, columns, count}) < std::numeric_limits<std::int32_t>::max();
  return {rows, columns, count, dtype, is_narrow ? DType::kInt32 : DType::kInt64};
}

absl::StatusOr<TensorType> SparseEntries::DenseType() const {
  TensorType type = {dtype, columns == 1 ? Shape{rows} : Shape{rows, columns}};
  TY_RETURN_IF_ERROR(Validate(type));
  return type;
}

double SparseEntries::Norm(bool centered) const {
  // Its range holds any double's square.
  using Wide = std::complex<long double>;
  const auto value_of = [&](const Entry& entry) {
    const auto value = LoadAs<Complex<double>>(dtype, entry.value.data(), 0);
    return Wide(value.real, value.imag);
  };
  long double squares = 0;
  for (auto first = entries.begin(), end = first; first != entries.end(); first = end) {
    Wide sum = 0;
    for (; end != entries.end() && end->column == first->column; ++end) sum += value_of(*end);
    const Wide mean = centered ? sum / static_cast<long double>(rows) : 0;
    for (const Entry& entry : std::span(first, end)) squares += std::norm(value_of(entry) - mean);
    squares += static_cast<long double>(rows - (end - first)) * std::norm(mean);
  }
  return static_cast<double>(std::sqrt(squares));
}

// A narrow index is the first bytes of a wide one.
void SparseEntries::FillPacked(std::int64_t offset, std::span<std::byte> to) const {
  const SparseLayout packed = layout();
  const SparseLayout::Header header = packed.MakeHeader();
  const std::int64_t index_width = ItemSize(packed.index_dtype);
  std::ranges::fill(to, std::byte{0});
  FillSection({0, SparseLayout::kHeaderBytes, 1}, offset, to,
              [&](std::int64_t) -> const void* { return header.data(); });
  std::int64_t pointer = -1;
  FillSection({SparseLayout::kHeaderBytes, index_width, rows + 1}, offset, to,
              [&](std::int64_t row) -> const void* {
                if (pointer < 0)
                  pointer =
                      std::ranges::lower_bound(entries, row, {}, &Entry::row) - entries.begin();
                while (pointer < packed.entries && entries[pointer].row < row) ++pointer;
                return &pointer;
              });
  FillSection({packed.values_offset(), ItemSize(dtype), packed.entries}, offset, to,
              [&](std::int64_t k) -> const void* { return entries[k].value.data(); });
  FillSection({packed.indices_offset(), index_width, packed.entries}, offset, to,
              [&](std::int64_t k) -> const void* { return &entries[k].column; });
}

OutputArray SparseEntries::PartOfPacked(std::string name, TensorType type,
                                        std::int64_t offset) const {
  const std::int64_t end = offset + type.byte_size();
  const auto send = [this, offset, end](Sink sink, bool /*column_major*/) {
    std::vector<std::byte> piece;
    for (std::int64_t at = offset; at < end; at += kMiB) {
      piece.resize(std::min(kMiB, end - at));
      FillPacked(at, piece);
      TY_RETURN_IF_ERROR(sink(piece));
    }
    return absl::OkStatus();
  };
  return {.name = std::move(name), .type = std::move(type), .send = send};
}

absl::StatusOr<InputArray> AsDense(SparseEntries matrix) {
  TY_ASSIGN_OR_RETURN(const TensorType type, matrix.DenseType());
  matrix.SortByColumns();
  const auto fill = [own = std::make_shared<const SparseEntries>(std::move(matrix))](
                        std::int64_t offset, std::span<std::byte> to) {
    const std::int64_t width = ItemSize(own->dtype);
    const auto offset_of = [&](const SparseEntry& entry) {
      return ((entry.column * own->rows) + entry.row) * width;
    };
    std::ranges::fill(to, std::byte{0});
    for (auto next = std::ranges::lower_bound(own->entries, offset, {}, offset_of);
         next != own->entries.end() && offset_of(*next) < offset + std::ssize(to); ++next)
      std::memcpy(&to[offset_of(*next) - offset], next->value.data(), width);
    return absl::OkStatus();
  };
  return InputArray{.type = type, .column_major = true, .is_table = true, .fill = fill};
}

absl::StatusOr<InputArray> AsPacked(SparseEntries matrix) {
  matrix.SortByRows();
  TY_RETURN_IF_ERROR(matrix.layout().Check());
  const TensorType type = {DType::kUint8, {matrix.layout().byte_size()}};
  TY_RETURN_IF_ERROR(Validate(type));
  const auto fill = [own = std::make_shared<const SparseEntries>(std::move(matrix))](
                        std::int64_t offset, std::span<std::byte> to) {
    own->FillPacked(offset, to);
    return absl::OkStatus();
  };
  return InputArray{.type = type, .fill = fill};
}

}  // namespace tensoryard::formats

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/core/shape.h"

namespace tensoryard {

// A matrix in compressed sparse rows, packed into one vector of bytes so that one name can hold it.
// A header is followed by the pointers, and then by the values and the indices, the wider first.
// docs/sparse.md has the format.
struct SparseLayout {
  static constexpr std::int64_t kHeaderBytes = 48;
  using Header = std::array<std::byte, kHeaderBytes>;

  // Both return nothing unless the tensor is a packed matrix. OfHeader tells by the tensor's first
  // bytes, and OfName by the mark in its name's attrs.
  static std::optional<SparseLayout> OfHeader(const TensorType& packed, const Header& header);
  static std::optional<SparseLayout> OfName(const TensorType& packed, std::string_view attrs);

  // Returns the dtype in which indices and pointers are packed and computed. It is int32 if both
  // are int32 and their counts fit it, and otherwise int64.
  static DType IndexDTypeFor(const TensorType& indices, const TensorType& pointers);

  // Call this first: the sizes and offsets below may overflow for a layout that fails it.
  absl::Status Check() const;

  // Returns the dtype and shape of the matrix itself, which may be far too large for a tensor.
  TensorType type() const { return {dtype, {rows, columns}}; }

  Header MakeHeader() const;
  // Returns `attrs`, a JSON object or empty, with this matrix's mark put first.
  std::string Marked(std::string_view attrs) const;

  // These offsets are in bytes. The pointers start at kHeaderBytes.
  std::int64_t values_offset() const;
  std::int64_t indices_offset() const;
  std::int64_t entry_bytes() const { return ItemSize(dtype) + ItemSize(index_dtype); }
  std::int64_t byte_size() const { return entries_offset() + (entries * entry_bytes()); }
  std::int64_t entries_offset() const;

  friend bool operator==(const SparseLayout&, const SparseLayout&) = default;

  // Returns text such as "sparse float32 (3, 4) with 5 entries".
  std::string Describe() const;

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t entries = 0;
  DType dtype = DType::kFloat64;
  DType index_dtype = DType::kInt32;  // Or int64. The pointers have it too.
};

}  // namespace tensoryard

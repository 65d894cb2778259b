#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/sparse_layout.h"
#include "formats/arrays.h"

namespace tensoryard::formats {

// A sparse matrix in the client's memory, on its way to or from a file. It takes 32 bytes for each
// entry, and nothing for its rows or columns. Entries at one place add up.
struct SparseEntries {
  struct Entry {
    std::int64_t row;
    std::int64_t column;
    // The first bytes hold one element of the matrix's dtype.
    std::array<std::byte, 16> value;
  };

  // Keeps the elements that are not zero. A vector is one column.
  static absl::StatusOr<SparseEntries> OfDense(const InputArray& dense);
  // Receives the bytes of a packed matrix, and checks its pointers and indices.
  static absl::StatusOr<SparseEntries> OfPacked(const OutputArray& packed,
                                                const SparseLayout& layout);

  // Fails if the place is outside the matrix.
  absl::Status Add(std::int64_t row, std::int64_t column, const void* value);
  // Adds row after row of compressed sparse rows. `add(row, k)` must add entry k.
  static absl::Status ForEachInRows(
      const HostArray& pointers, std::int64_t entries,
      absl::FunctionRef<absl::Status(std::int64_t, std::int64_t)> add);

  // These order the entries, and add up those at one place.
  void SortByRows();
  void SortByColumns();

  // Returns the packed layout, with the narrowest indices that will do.
  SparseLayout layout() const;
  // Returns the type of the dense form, which for a single column is a vector. Fails if no tensor
  // can be so large.
  absl::StatusOr<TensorType> DenseType() const;

  // Returns the Frobenius norm. If `centered`, each column's mean is subtracted first. The entries
  // must be sorted by columns.
  double Norm(bool centered) const;

  // Both need the entries sorted by rows. FillPacked writes the packed matrix's bytes from `offset`
  // on. PartOfPacked returns a view of those bytes, which must not outlive this object.
  void FillPacked(std::int64_t offset, std::span<std::byte> to) const;
  OutputArray PartOfPacked(std::string name, TensorType type, std::int64_t offset) const;

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  DType dtype = DType::kFloat64;
  std::vector<Entry> entries;
};

// Returns the dense form, whose elements are made as they are read.
absl::StatusOr<InputArray> AsDense(SparseEntries matrix);
// Returns the packed form, which is the vector of bytes that the server unpacks.
absl::StatusOr<InputArray> AsPacked(SparseEntries matrix);

}  // namespace tensoryard::formats

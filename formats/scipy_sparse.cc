#include "formats/scipy_sparse.h"

#include <algorithm>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

// One of the archive's arrays, in memory.
struct ZippedArray {
  std::int64_t extent(int axis) const { return host.type.shape[axis]; }
  std::int64_t IndexAt(std::int64_t i) const {
    return LoadAs<std::int64_t>(host.type.dtype, host.data.get(), i);
  }
  // It takes an index for each axis.
  const std::byte* At(std::initializer_list<std::int64_t> index) const {
    std::int64_t offset = 0;
    for (int step = 0; step < std::ssize(index); ++step) {
      const int axis = column_major ? host.type.rank() - 1 - step : step;
      offset = (offset * extent(axis)) + index.begin()[axis];
    }
    return host.data.get() + (offset * ItemSize(host.type.dtype));
  }

  HostArray host;
  bool column_major;
};

class ScipyReader {
 public:
  explicit ScipyReader(const InputGroup& archive) : archive_(archive) {}

  absl::StatusOr<SparseEntries> Read(const std::string& format) && {
    TY_ASSIGN_OR_RETURN(const ZippedArray shape, Integers("shape"));
    if (shape.extent(0) != 2)
      return InvalidArgument("it is a sparse array of rank %d, and no matrix", shape.extent(0));
    const int rank = format == "bsr" ? 3 : format == "dia" ? 2 : 1;
    TY_ASSIGN_OR_RETURN(data_, Member("data", rank));
    matrix_ = {shape.IndexAt(0), shape.IndexAt(1), data_.host.type.dtype};
    TY_RETURN_IF_ERROR(matrix_.layout().Check());
    matrix_.entries.reserve(data_.host.type.element_count());
    if (format == "csr" || format == "csc") {
      TY_RETURN_IF_ERROR(ReadCompressed(/*by_columns=*/format == "csc"));
    } else if (format == "bsr") {
      TY_RETURN_IF_ERROR(ReadBlocks());
    } else if (format == "coo") {
      TY_RETURN_IF_ERROR(ReadCoordinates());
    } else if (format == "dia") {
      TY_RETURN_IF_ERROR(ReadDiagonals());
    } else {
      return InvalidArgument("its sparse format %s is not csr, csc, coo, bsr or dia",
                             Quoted(format));
    }
    return std::move(matrix_);
  }

 private:
  absl::StatusOr<ZippedArray> Member(const std::string& key, int rank) const {
    const auto member = std::ranges::find(archive_.members, key, &InputGroup::Member::key);
    if (member == archive_.members.end())
      return InvalidArgument("its sparse matrix lacks the array %s", key);
    TY_ASSIGN_OR_RETURN(const InputArray input, member->open());
    if (input.type.rank() != rank)
      return InvalidArgument("its array %s should have rank %d, and is %v", key, rank, input.type);
    TY_ASSIGN_OR_RETURN(HostArray host, HostArray::Allocate(input.type));
    TY_RETURN_IF_ERROR(input.fill(0, host.bytes()));
    return ZippedArray{std::move(host), input.column_major};
  }

  // Without a `length`, any will do.
  absl::StatusOr<ZippedArray> Integers(const std::string& key,
                                       std::optional<std::int64_t> length = std::nullopt) const {
    TY_ASSIGN_OR_RETURN(ZippedArray array, Member(key, 1));
    const std::int64_t wanted = length.value_or(array.extent(0));
    if (IsIntegerOrBool(array.host.type.dtype) && array.extent(0) == wanted) return array;
    return InvalidArgument("its array %s should be %d integers, and is %v", key, wanted,
                           array.host.type);
  }

  absl::Status ReadCompressed(bool by_columns) {
    TY_ASSIGN_OR_RETURN(const ZippedArray indices, Integers("indices", data_.extent(0)));
    TY_ASSIGN_OR_RETURN(const ZippedArray pointers,
                        Integers("indptr", (by_columns ? matrix_.columns : matrix_.rows) + 1));
    return SparseEntries::ForEachInRows(
        pointers.host, data_.extent(0), [&](std::int64_t line, std::int64_t k) {
          return by_columns ? matrix_.Add(indices.IndexAt(k), line, data_.At({k}))
                            : matrix_.Add(line, indices.IndexAt(k), data_.At({k}));
        });
  }

  absl::Status ReadBlocks() {
    const std::int64_t height = data_.extent(1);
    const std::int64_t width = data_.extent(2);
    if (height == 0 || width == 0 || matrix_.rows % height != 0 || matrix_.columns % width != 0)
      return InvalidArgument("blocks of %d by %d do not fill its shape", height, width);
    TY_ASSIGN_OR_RETURN(const ZippedArray indices, Integers("indices", data_.extent(0)));
    TY_ASSIGN_OR_RETURN(const ZippedArray pointers,
                        Integers("indptr", (matrix_.rows / height) + 1));
    return SparseEntries::ForEachInRows(
        pointers.host, data_.extent(0), [&](std::int64_t band, std::int64_t k) {
          const std::int64_t index = indices.IndexAt(k);
          if (index < 0 || index >= matrix_.columns / width)
            return InvalidArgument("its block %d has the index %d, outside its shape", k, index);
          for (std::int64_t i = 0; i < height; ++i) {
            for (std::int64_t j = 0; j < width; ++j) {
              TY_RETURN_IF_ERROR(
                  matrix_.Add((band * height) + i, (index * width) + j, data_.At({k, i, j})));
            }
          }
          return absl::OkStatus();
        });
  }

  absl::Status ReadCoordinates() {
    TY_ASSIGN_OR_RETURN(const ZippedArray rows, Integers("row", data_.extent(0)));
    TY_ASSIGN_OR_RETURN(const ZippedArray columns, Integers("col", data_.extent(0)));
    for (std::int64_t k = 0; k < data_.extent(0); ++k)
      TY_RETURN_IF_ERROR(matrix_.Add(rows.IndexAt(k), columns.IndexAt(k), data_.At({k})));
    return absl::OkStatus();
  }

  // Each diagonal has a value for every column, even where it lies outside the matrix.
  absl::Status ReadDiagonals() {
    TY_ASSIGN_OR_RETURN(const ZippedArray offsets, Integers("offsets", data_.extent(0)));
    for (std::int64_t k = 0; k < data_.extent(0); ++k) {
      const std::int64_t offset = std::clamp(offsets.IndexAt(k), -matrix_.rows, matrix_.columns);
      const std::int64_t end = std::min({data_.extent(1), matrix_.columns, matrix_.rows + offset});
      for (std::int64_t column = std::max<std::int64_t>(offset, 0); column < end; ++column) {
        const std::byte* value = data_.At({k, column});
        if (LoadAs<BoolByte>(matrix_.dtype, value, 0) != BoolByte{})
          TY_RETURN_IF_ERROR(matrix_.Add(column - offset, column, value));
      }
    }
    return absl::OkStatus();
  }

  const InputGroup& archive_;
  ZippedArray data_ = {};
  SparseEntries matrix_;
};

// One value gives a scalar.
template <typename T, std::size_t kCount>
OutputArray SmallArray(std::string name, DType dtype, std::array<T, kCount> values) {
  OutputArray array = {.name = std::move(name), .type = {dtype, Shape(kCount > 1 ? 1 : 0, kCount)}};
  array.send = [values](Sink sink, bool) { return sink(std::as_bytes(std::span(values))); };
  return array;
}

}  // namespace

absl::StatusOr<SparseEntries> ReadScipySparse(const InputGroup& archive,
                                              const std::string& format) {
  return ScipyReader(archive).Read(format);
}

std::vector<OutputArray> ScipySparseArrays(const SparseEntries& matrix) {
  const SparseLayout layout = matrix.layout();
  OutputArray format = SmallArray("format", DType::kUint8, std::array{'c', 's', 'r'});
  format.is_text = true;
  return {matrix.PartOfPacked("indices", {layout.index_dtype, {layout.entries}},
                              layout.indices_offset()),
          matrix.PartOfPacked("indptr", {layout.index_dtype, {layout.rows + 1}},
                              SparseLayout::kHeaderBytes),
          std::move(format),
          SmallArray("shape", DType::kInt64, std::array{layout.rows, layout.columns}),
          matrix.PartOfPacked("data", {layout.dtype, {layout.entries}}, layout.values_offset()),
          SmallArray("_is_array", DType::kBool, std::array{true})};
}

}  // namespace tensoryard::formats

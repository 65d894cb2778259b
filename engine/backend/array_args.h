#pragma once

// The arguments of the kernels that make, pick, order and transform elements. The rules at the top
// of kernel_args.h hold here too. Arrays are dense unless they come with strides.

#include <cstdint>
#include <type_traits>

#include "engine/backend/kernel_args.h"
#include "engine/backend/walk.h"
#include "engine/core/element.h"

namespace tensoryard {

// out[i] = start + i * step, computed in `dtype`: int64, uint64, float64 or complex128. The
// start and the step are on the host.
struct RangeArgs {
  DType dtype;
  const void* start;
  const void* step;
  std::int64_t count;
  DType out_dtype;
  void* out;
};

enum class Distribution : std::uint8_t { kUniform, kNormal, kIntegers };

// Element i is made from block i of Philox4x32-10, keyed by the seed.
struct RandomArgs {
  // A uniform value has no more bits than its dtype holds, or it could round up to 1.
  int uniform_digits() const {
    switch (dtype) {
      case DType::kFloat8E4M3: return 4;
      case DType::kFloat8E5M2: return 3;
      case DType::kFloat16: return 11;
      case DType::kBFloat16: return 8;
      case DType::kFloat32: return 24;
      default: return 53;
    }
  }

  Distribution distribution;
  std::uint64_t seed;
  // Integers are drawn from [low, high).
  std::int64_t low;
  std::int64_t high;
  DType dtype;
  std::int64_t count;
  void* out;
};

// Pairs each element of `plain` with the element of `indexed` that an index picks along one axis.
struct PickArgs {
  enum Array : std::uint8_t { kIndexed, kIndices, kPlain };

  std::int64_t width;  // The size of an element, in bytes.
  Walk<3> walk;        // The strides of `indexed` leave out the picked axis.
  // The length and the stride of the picked axis. A negative index counts from the axis's end.
  std::int64_t extent;
  std::int64_t stride;
  // Whether `indices` holds offsets that AddOffsets computed, which need no bounds check. For
  // Scatter the offsets are less than `extent`.
  bool has_offsets;
  void* indexed;
  const std::int64_t* indices;
  void* plain;
};

// Finds the positions of a mask's true values, of which there are `found`. `out` gets a row of
// indices for each axis.
struct NonzeroArgs {
  int rank;
  const std::int64_t* shape;  // On the host.
  const std::uint8_t* mask;
  std::int64_t found;
  std::int64_t* out;
};

// Pairs the elements of `whole` at which the mask is true, in order, with those of `picked`, which
// has exactly as many. All three are dense.
struct MaskedArgs {
  std::int64_t width;  // The size of an element, in bytes.
  std::int64_t count;  // The length of the mask, and of `whole`.
  bool to_whole;       // Whether `whole` is written to, rather than `picked`.
  const std::uint8_t* mask;
  void* whole;
  void* picked;
};

// Writes each index i to `out` ends[i] - ends[i - 1] times. `ends` never decreases.
struct RepeatArgs {
  std::int64_t count;
  const std::int64_t* ends;
  std::int64_t total;  // The last element of `ends`, which is the length of `out`.
  std::int64_t* out;
};

// The next four kernels use the order that ordering.h defines. Their dtype is an OrderedDType.

// Sorts each of `lines` dense lines of `length` values in place.
struct SortArgs {
  DType dtype;
  std::int64_t lines;
  std::int64_t length;
  bool descending;
  void* values;
};

// Writes the first `count` indices of each line's stable sort order. The values are not changed.
struct ArgsortArgs : SortArgs {
  std::int64_t count;
  std::int64_t* out;
};

// Rearranges each line so that each position in `places` holds the value that an ascending sort
// would put there, with no larger value before it and no smaller one after it.
struct PartitionArgs : SortArgs {
  std::int64_t place_count;
  const std::int64_t* places;  // On the host, ascending and distinct.
};

// Looks up each of the `count` wanted values among the `length` sorted ones.
struct SearchArgs {
  // kLeft and kRight give an int64 position, before or after equal values. kMember gives a bool.
  // kInterpolated, which needs float64 and `values`, gives a double as interpolation.h says.
  enum class Answer : std::uint8_t { kLeft, kRight, kMember, kInterpolated };

  TY_HOST_DEVICE bool passes_equals() const {
    return answer == Answer::kRight || answer == Answer::kInterpolated;
  }

  Answer answer;
  DType dtype;
  std::int64_t length;
  const void* sorted;
  std::int64_t count;
  const void* wanted;
  const double* values = nullptr;  // One for each of the sorted.
  void* out;
};

// A dense array that a kernel converts to the dtype that it needs.
struct Convertible {
  DType dtype;
  const void* data;
};

// Counts the values in each bin, or adds up their weights. `bins` may be zero if there are no
// edges.
struct BinArgs {
  // The dtype of the edges, which is the OrderedDType in which values are compared with them. It is
  // int64 if there are no edges.
  DType dtype;
  std::int64_t count;
  Convertible values;
  std::int64_t bins;
  // Bin i runs from edge i to just before the next, and the last bin includes its end. Values in no
  // bin are dropped. If this is null, the values are the bins' indices, and the kernel checks them.
  const void* edges;
  Convertible weights;  // Its data is null for counts.
  DType out_dtype;      // int64 for counts, and otherwise float64 or complex128.
  void* out;
};

// The type in which a kernel keeps a long sum of terms of type T.
template <typename T>
using WideSum = std::conditional_t<std::is_integral_v<T>, T,
                                   std::conditional_t<kIsComplex<T>, Complex<double>, double>>;

// out[line][i] is the sum of x[line][i + j] * kernel[j] over the `taps` values of j.
struct CorrelateArgs {
  TY_HOST_DEVICE std::int64_t out_length() const { return length - taps + 1; }

  DType dtype;  // A dtype that AccumulatorFor can return.
  std::int64_t lines;
  std::int64_t length;
  std::int64_t taps;
  const void* x;
  const void* kernel;
  void* out;
};

// A real signal of `length` points has a half spectrum of length / 2 + 1.
enum class Spectrum : std::uint8_t { kWhole, kToHalf, kFromHalf };

// Transforms the middle axis of (outer, length, inner). With a half spectrum, `inner` is 1.
struct FourierArgs {
  DType dtype;  // complex64 or complex128. A real signal has its component type.
  Spectrum spectrum;
  bool inverse;
  double scale;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  const void* in;
  void* out;

  // The host transforms lines of up to this length side by side, and each longer one by itself.
  static constexpr std::int64_t kLongestSideBySide = 16 * kKiB;
};

// A sparse vector, or the entries of a sparse matrix. There may be none. The kernels check the
// indices.
struct SparseEntries {
  DType dtype;  // A dtype that AccumulatorFor can return. ScatterAdd also takes int32, which wraps.
  DType index_dtype;  // int32 or int64.
  std::int64_t count;
  const void* values;
  const void* indices;
  std::int64_t extent;  // Every index must be less than this.
};

// A matrix in compressed sparse rows, of which there may be none. The kernels check the pointers.
// Entries before the first row or after the last belong to none.
struct CsrMatrix {
  SparseEntries a;
  std::int64_t rows;
  const void* pointers;  // Of the indices' dtype.
};

// out = a @ x, or transpose(a) @ x, where `x` has `width` columns, which may be zero.
struct CsrArgs : CsrMatrix {
  bool transpose;
  std::int64_t width;
  const void* x;
  void* out;
};

// Gives the rows of the transpose, each in the order of its indices. The values may have any dtype,
// and the indices' dtype must hold the numbers of rows and of entries. Entries that belong to no
// row become zeros at the end.
struct CsrTransposeArgs : CsrMatrix {
  void* out_values;
  void* out_indices;
  void* out_pointers;
};

// Reduces segments of the middle axis of (outer, length, inner), giving (outer, segments, inner).
// Segment i runs from pointers[i] to before pointers[i + 1], and may be empty, as may the axis. The
// kernel checks the pointers.
struct SegmentArgs {
  // The segments as the rows of a sparse matrix, whose pointers follow the same rules.
  CsrMatrix AsRows() const {
    return {
        {.dtype = out_dtype, .index_dtype = DType::kInt64, .count = length}, segments, pointers};
  }

  Reduction reduction;  // A sum, a product, a maximum or a minimum.
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  Convertible terms;
  std::int64_t segments;
  const std::int64_t* pointers;
  DType out_dtype;
  void* out;
};

// A triangle of an n by n matrix, packed by columns, and a vector. Both have a dtype that products
// accumulate in.
struct PackedArgs {
  DType dtype;
  std::int64_t n;
  bool lower;
  const void* packed;
  const void* x;
  void* out;
};

// out = packed + outer(x, y), within the triangle.
struct PackedUpdateArgs : PackedArgs {
  const void* y;
};

// out = op(packed) @ x.
struct PackedProductArgs : PackedArgs {
  bool transpose;
  bool has_unit_diagonal;
};

}  // namespace tensoryard

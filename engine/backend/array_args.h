#pragma once

// The arguments of the kernels that make, pick, order and transform elements. The rules at the top
// of kernel_args.h hold here too. Arrays are dense unless they come with strides.

#include <cstdint>
#include <type_traits>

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

  std::int64_t width;  // Of an element, in bytes.
  Walk<3> walk;        // It leaves out the move along the picked axis.
  // Of the picked axis. A negative index counts from its end.
  std::int64_t extent;
  std::int64_t stride;
  // Whether the indices are instead offsets that AddOffsets gave, and so need no check. For
  // Scatter they are below the extent.
  bool has_offsets;
  void* indexed;
  const std::int64_t* indices;
  void* plain;
};

// Where the `found` true values of a mask lie. `out` has a row of indices for each axis.
struct NonzeroArgs {
  int rank;
  const std::int64_t* shape;  // On the host.
  const std::uint8_t* mask;
  std::int64_t found;
  std::int64_t* out;
};

// Gives each i as often as ends[i] exceeds ends[i - 1], which it never falls below.
struct RepeatArgs {
  std::int64_t count;
  const std::int64_t* ends;
  std::int64_t total;  // The last of them.
  std::int64_t* out;
};

// These four follow ordering.h, and take an OrderedDType.

struct SortArgs {
  DType dtype;
  std::int64_t lines;
  std::int64_t length;
  bool descending;
  void* values;
};

// Gives the first `count` indices of each line's stable order, and leaves the values as they are.
struct ArgsortArgs : SortArgs {
  std::int64_t count;
  std::int64_t* out;
};

// Gives each of the places the value that an ascending sort would, with no larger value before it
// and no smaller one after it.
struct PartitionArgs : SortArgs {
  std::int64_t place_count;
  const std::int64_t* places;  // On the host, ascending and distinct.
};

struct SearchArgs {
  // kLeft and kRight give an int64 position, before or after equal values. kMember gives a bool.
  enum class Answer : std::uint8_t { kLeft, kRight, kMember };

  Answer answer;
  DType dtype;
  std::int64_t length;
  const void* sorted;
  std::int64_t count;
  const void* wanted;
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
  // Of the edges, and the OrderedDType in which values are compared with them. Without edges,
  // int64.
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

  DType dtype;  // One that products accumulate in.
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
};

// A sparse vector, or the entries of a sparse matrix. There may be none. The kernels check the
// indices.
struct SparseEntries {
  DType dtype;        // One that products accumulate in. ScatterAdd also takes int32, which wraps.
  DType index_dtype;  // int32 or int64.
  std::int64_t count;
  const void* values;
  const void* indices;
  std::int64_t extent;  // What every index must be below.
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

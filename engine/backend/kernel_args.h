#pragma once

// The arguments of every kernel family. Pointers are on the stream's device and aligned to their
// element. No count or dimension is zero, and outputs overlap no input: callers see to that.

#include <array>
#include <cstdint>

#include "engine/backend/scalar_rules.h"
#include "engine/backend/walk.h"
#include "engine/core/element.h"

namespace tensoryard {

// A copy of up to this many bytes can reach an accelerator as the arguments of a kernel.
inline constexpr std::int64_t kLargestInlineCopy = 2 * kKiB;

// Copies elements between two strided arrays of one dtype.
struct CopyArgs {
  std::int64_t width;  // The size of an element, in bytes.
  Walk<2> walk;        // Over `to` and `from`.
  void* to;
  const void* from;
};

// Converts a dense array from one dtype to another.
struct ConvertArgs {
  DType to_dtype;
  DType from_dtype;
  bool saturate;
  std::int64_t count;
  void* to;
  const void* from;
};

inline constexpr int kMaxInputs = 8;
inline constexpr int kMaxInstructions = 24;

// One step of an expression: an elementwise function of inputs or of earlier steps.
struct Instruction {
  ScalarFunction function;
  DType dtype;  // The dtype of the operands.
  DType result_dtype;
  // Each is an input's number, or kMaxInputs plus an earlier instruction's number. Unused operands
  // repeat the first.
  std::uint8_t operands[3];
};

// Elementwise functions of strided inputs. Its values are those of the last instruction, or of the
// one input if there is no instruction.
struct ExpressionArgs {
  struct Input {
    DType dtype;
    // On an accelerator, an input of one element may be passed in `value`, with `data` null.
    const void* data;
    alignas(16) unsigned char value[16];
  };

  TY_HOST_DEVICE DType result_dtype() const {
    return instruction_count == 0 ? inputs[0].dtype
                                  : instructions[instruction_count - 1].result_dtype;
  }

  int input_count;
  int instruction_count;
  Input inputs[kMaxInputs];
  Instruction instructions[kMaxInstructions];
  Walk<kMaxInputs> walk;
};

// There is at least one instruction. `out` may be an input that is walked in the same way.
struct ElementwiseArgs : ExpressionArgs {
  void* out;
  // The position in `out` of each iteration of `walk`. It has no axes if `out` is dense.
  Walk<1> out_walk;
};

// reducers.h has the arithmetic of each reduction.
enum class Reduction : std::uint8_t {
  kSum,
  kProduct,
  kMaximum,
  kMinimum,
  kArgMax,
  kArgMin,
  kSquares,  // The sum of the squared magnitudes.
  kSpread,   // The sum of the squared distances from the terms' own mean, which must be small.
  kModerateSpread,  // A faster kSpread, for terms within the range of float32.
};

// What is done to a sum of floats before it is rounded.
struct Finishing {
  double divisor = 1;
  bool takes_root = false;  // The square root follows the division. Only for squares and spreads.
};

// Reduces or scans the middle axis of `terms`, whose walk is taken as (outer, length, inner).
struct ReduceArgs {
  Reduction reduction;
  Finishing finishing;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  ExpressionArgs terms;  // Its values have the reduction's TermDType.
  DType out_dtype;
  void* out;  // Dense.
  // Whether `out` receives the unfinished states of PartialTotals instead of results. Only the host
  // offers this.
  bool stops_short = false;
};

// Totals of some of a reduction's terms, which have yet to be finished and rounded.
struct PartialTotals {
  // The size of each total's state.
  static constexpr std::int64_t kStateBytes = 32;

  Reduction reduction;
  DType term_dtype;
  std::int64_t count;
  std::int64_t length;  // The number of terms in each total.
  void* states;
};

// Products accumulate in one of int64 (wrapping), float32, float64, complex64 and complex128.
// Matrices are column-major, as in BLAS. Nothing is conjugated unless it says so.

// Writes the sum of x[i] * y[i] to `out`.
struct DotArgs {
  DType accumulator;  // The dtype of `out`.
  DType input_dtype;  // The dtype of `x` and `y`, which are converted as they are read.
  std::int64_t count;
  void* out;
  const void* x;
  const void* y;
  bool conjugates_x = false;  // Only the host offers this, and only for complex inputs.
};

// y = alpha * op(a) * x + beta * y, where `a` is rows by columns. beta = 0 ignores `y`.
struct GemvArgs {
  // Whether the two read one matrix in the same way.
  TY_HOST_DEVICE bool HasMatrixOf(const GemvArgs& other) const {
    return a == other.a && lda == other.lda && rows == other.rows && columns == other.columns &&
           transpose == other.transpose && matrix_dtype == other.matrix_dtype &&
           accumulator == other.accumulator;
  }

  DType accumulator;   // The dtype of `x` and `y`.
  DType matrix_dtype;  // The dtype of `a`, which is converted as it is read.
  bool transpose;
  std::int64_t rows;
  std::int64_t columns;
  Complex<double> alpha;
  Complex<double> beta;
  const void* a;
  std::int64_t lda;  // Columns may overlap, and it is zero if they are all the same one.
  const void* x;
  void* y;
  // The number of vectors, which lie one after another in `x` and in `y`. Only the host takes
  // several, up to kMostVectors, and only for a real accumulator.
  std::int64_t vectors = 1;

  static constexpr std::int64_t kMostVectors = 32;
};

// A batch of matrices as a factor of Gemm. `leading` is the leading dimension, as in BLAS.
struct GemmOperand {
  // Returns the offset of element (row, column) of op(matrix `index`).
  TY_HOST_DEVICE std::int64_t Offset(std::int64_t index, std::int64_t row,
                                     std::int64_t column) const {
    return (index * batch_stride) +
           (transpose ? column + (row * leading) : row + (column * leading));
  }

  const void* data;
  bool transpose;
  std::int64_t leading;
  std::int64_t batch_stride;
  bool conjugate = false;  // Only with `transpose`, and only for complex dtypes.
};

// c[i] = op(a[i]) * op(b[i]) for each of `batch` dense m by n results.
struct GemmArgs {
  DType accumulator;  // The dtype of `c`.
  DType input_dtype;  // The accumulator, or a dtype that Device::MultipliesNatively.
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::int64_t batch;
  GemmOperand a;
  GemmOperand b;
  void* c;
  // Whether `c` instead has the narrow input dtype, to which each sum is rounded once.
  bool narrows = false;

  // The number of multiply-adds for each matrix of the batch.
  double work() const { return static_cast<double>(m * n) * static_cast<double>(k); }
};

// A dense array of float32 or float64.
struct Reals {
  DType dtype;
  std::int64_t count;
  void* data;
};

// See quantization.h. `ranges` has the dtype of `values`.
struct QuantizeArgs {
  Reals values;
  DType code_dtype;
  void* ranges;
  void* codes;
};

// Two bits for each of 32 values. Bits past the last value are zero.
struct ThresholdMarks {
  std::uint32_t sent;      // Set where |value| >= threshold.
  std::uint32_t negative;  // Set where the value is also negative.
};
inline constexpr std::int64_t kValuesPerMarks = 32;

// Pairs values with the marks that say which of them reach the threshold.
struct ThresholdArgs {
  Reals values;
  double threshold;  // Positive, and exact in the values' dtype.
  ThresholdMarks* marks;
};

inline constexpr int kHistogramBits = 11;
using Histogram = std::array<std::uint64_t, 1U << kHistogramBits>;

// One step of a radix selection on the bits of |value|: counts the nonzero values by
// (bits >> shift) - first_bin, skipping those outside the histogram.
struct HistogramArgs {
  Reals values;
  int shift;
  std::uint64_t first_bin;
};

}  // namespace tensoryard

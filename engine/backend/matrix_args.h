#pragma once

// The arguments of the factorizations. The rules at the top of kernel_args.h hold here too. They
// take float32, float64 or complex. Matrices are dense and column-major, and a batch has no gaps.

#include <cstdint>
#include <optional>

#include "engine/core/dtype.h"

namespace tensoryard {

// The index of the first matrix in a batch that a kernel failed on, or nullopt if none failed.
using FirstFailure = std::optional<std::int64_t>;

// Overwrites each n by n Hermitian `a` with its lower triangular factor L, where a = L *
// adjoint(L). The upper triangle becomes zero.
struct CholeskyArgs {
  DType dtype;
  std::int64_t n;
  void* a;
  std::int64_t batch = 1;
};

// The Householder QR of each finite m by n `a` with m >= n. `a` becomes Q, or is destroyed.
struct QrArgs {
  DType dtype;
  std::int64_t m;
  std::int64_t n;
  bool wants_q;
  void* a = nullptr;
  void* r = nullptr;  // n by n, with zeros below the diagonal.
  std::int64_t batch = 1;
};

enum class SvdVectors : std::uint8_t { kNone, kThin, kFull };
// kRobust converges on some input where kFast does not.
enum class SvdDriver : std::uint8_t { kFast, kRobust };

// Factors `batch` dense, finite m by n matrices with m >= n, destroying them. Each gives n values,
// an m by n (full: m by m) `u` and an n by n `vt`.
struct SvdArgs {
  DType dtype;
  SvdVectors vectors;
  SvdDriver driver;
  std::int64_t m;
  std::int64_t n;
  std::int64_t batch;
  void* a = nullptr;
  void* s = nullptr;
  void* u = nullptr;
  void* vt = nullptr;

  std::int64_t u_columns() const { return vectors == SvdVectors::kFull ? m : n; }
};

// A batch of square matrices. Kernels only read them, so they may also be row-major.
struct SquareStack {
  DType dtype;
  std::int64_t batch;
  std::int64_t n;
  bool by_rows;
  const void* data;
};

// Computes x = inverse(a) * x. A general matrix must be finite. Of a triangular matrix, only the
// triangle is read.
struct SolveArgs {
  enum class Form : std::uint8_t { kGeneral, kLower, kUpper };

  Form form;
  bool has_unit_diagonal;  // A triangle's diagonal is then not read either.
  SquareStack a;
  std::int64_t columns;
  void* x;
};

// Writes the diagonal of each matrix's LU factorization: n numbers whose product is the
// determinant.
struct PivotArgs {
  SquareStack a;
  void* out;
};

// Finds the eigenvalues and eigenvectors of each finite `a`, and destroys `a`. For a Hermitian
// matrix only the lower triangle is read, the values are real, and the vectors have the dtype of
// `a`. Otherwise both results are complex.
struct EigenArgs {
  DType dtype;
  bool is_hermitian;
  std::int64_t batch;
  std::int64_t n;
  void* a;
  void* values;
  void* vectors;  // Null if they are not wanted.
};

}  // namespace tensoryard

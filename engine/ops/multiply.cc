#include "engine/ops/multiply.h"

#include "engine/backend/thresholds.h"
#include "engine/core/status.h"
#include "engine/memory/paging.h"
#include "engine/memory/reduction.h"
#include "engine/ops/blas_layout.h"
#include "engine/ops/broadcast_stacks.h"
#include "engine/ops/composer.h"
#include "engine/ops/paged_products.h"

namespace tensoryard {
namespace {

std::span<const std::int64_t> BatchOf(const Shape& shape) {
  return std::span(shape).first(shape.size() - 2);
}

// The one row or column of a tensor whose other extents are 1.
Tensor Line(const Tensor& tensor, int axis_from_end) {
  const int axis = tensor.rank() - axis_from_end;
  return tensor.View({tensor.shape()[axis]}, {tensor.strides()[axis]});
}

// The first matrix of a stack.
Tensor FirstMatrix(const Tensor& tensor) {
  return tensor.View(Shape(tensor.shape().end() - 2, tensor.shape().end()),
                     Strides(tensor.strides().end() - 2, tensor.strides().end()));
}

Strides BatchStrides(const Tensor& tensor, const Shape& batch) {
  if (batch.empty()) return {};
  Shape shape = batch;
  shape.insert(shape.end(), tensor.shape().end() - 2, tensor.shape().end());
  return tensor.BroadcastTo(shape).strides();
}

// The matrices as the kernel of gemv reads them. Unlike BLAS, it takes lines that overlap, as those
// of a sliding window do. Of one matrix that repeats a row or a column, it needs only that line.
absl::StatusOr<BlasMatrix> AsGemvMatrix(const Executor& executor, const Tensor& a) {
  const std::int64_t rows = a.shape()[a.rank() - 2];
  const std::int64_t columns = a.shape().back();
  const std::int64_t down = a.strides()[a.rank() - 2];
  const std::int64_t across = a.strides().back();
  const bool repeats = a.rank() == 2 && (down == 0 || across == 0);
  const bool rows_overlap = across == 1 && down > 0 && down < columns;
  const bool columns_overlap = down == 1 && across > 0 && across < rows;
  if (rows == 1 || columns == 1 || !(repeats || rows_overlap || columns_overlap))
    return AsBlasMatrix(executor, a, a.dtype());
  TY_RETURN_IF_ERROR(CheckTermCount(executor, a.type()));
  if (repeats) {
    TY_ASSIGN_OR_RETURN(const Tensor line, executor.Dense(Line(a, down == 0 ? 1 : 2), a.dtype()));
    return BlasMatrix{.tensor = line.BroadcastTo({1, line.element_count()}),
                      .stores_transpose = down == 0,
                      .leading = 0};
  }
  // Long lines are the quicker to read.
  const bool by_rows = rows_overlap && (!columns_overlap || columns > rows);
  return BlasMatrix{.tensor = a, .stores_transpose = by_rows, .leading = by_rows ? down : across};
}

// The kernel's arguments for a matrix, or for the first of a stack. `x` and `result` each hold one
// dense vector for that matrix, or a dense matrix with a vector in each row.
absl::StatusOr<GemvArgs> ArgsOfGemv(const Executor& executor, const Tensor& a,
                                    const BlasMatrix& matrix, const Tensor& x, const Tensor& result,
                                    const GemvTerms& terms) {
  GemvArgs args = {.accumulator = result.dtype(),
                   .matrix_dtype = a.dtype(),
                   .transpose = matrix.stores_transpose,
                   .rows = a.shape()[a.rank() - (matrix.stores_transpose ? 1 : 2)],
                   .columns = a.shape()[a.rank() - (matrix.stores_transpose ? 2 : 1)],
                   .alpha = terms.alpha,
                   .beta = terms.beta,
                   .lda = matrix.leading,
                   .vectors = x.rank() == 1 ? 1 : x.shape()[x.rank() - 2]};
  TY_ASSIGN_OR_RETURN(args.a, executor.Data(matrix.tensor));
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(x));
  TY_ASSIGN_OR_RETURN(args.y, executor.Data(result));
  return args;
}

absl::Status RunGemvKernel(const Executor& executor, const Tensor& a, const Tensor& x,
                           const Tensor& result, const GemvTerms& terms) {
  TY_ASSIGN_OR_RETURN(const BlasMatrix matrix, AsGemvMatrix(executor, a));
  TY_ASSIGN_OR_RETURN(const Tensor vectors, executor.Dense(x, result.dtype()));
  TY_ASSIGN_OR_RETURN(const GemvArgs args, ArgsOfGemv(executor, a, matrix, vectors, result, terms));
  return executor.stream().Gemv(args);
}

// Returns a dtype in which a product of integers is exact. That is a float one if the values are
// small enough, since BLAS multiplies floats several times as fast.
absl::StatusOr<DType> QuickestExactDType(const Executor& executor, const Tensor& a, const Tensor& b,
                                         DType accumulator) {
  const std::int64_t depth = a.shape().back();
  const std::int64_t shortest = std::min({a.shape()[a.rank() - 2], depth, b.shape().back()});
  // Finding the largest values would mean a wait on an accelerator, and in a thin product it would
  // cost more than floats save.
  if (executor.placement() != Placement::kHost || shortest < Threshold(48, 3) ||
      !IsIntegerOrBool(a.dtype()) || !IsIntegerOrBool(b.dtype())) {
    return accumulator;
  }
  Composer c(executor);
  const auto magnitude = [&](const Tensor& x) {
    return std::max(c.Read<double>(c("max", {c.Given(x)})),
                    -c.Read<double>(c("min", {c.Given(x)})));
  };
  const double bound = magnitude(a) * magnitude(b) * static_cast<double>(depth);
  TY_RETURN_IF_ERROR(c.status());
  return bound < 0x1p24 ? DType::kFloat32 : bound < 0x1p53 ? DType::kFloat64 : accumulator;
}

absl::StatusOr<Tensor> GemmIn(const Executor& executor, const Tensor& a, const Tensor& b,
                              const TensorType& type, DType wanted) {
  const std::int64_t rows = type.shape[type.rank() - 2];
  const std::int64_t columns = type.shape.back();
  const std::int64_t depth = a.shape().back();
  const bool native =
      a.dtype() == b.dtype() && type.dtype == DType::kFloat32 &&
      executor.stream().device().MultipliesNatively(a.dtype(), columns, rows, depth);
  const DType input_dtype = native ? a.dtype() : type.dtype;
  const bool narrows = native && wanted == input_dtype;
  TY_ASSIGN_OR_RETURN(Tensor result,
                      executor.Allocate({narrows ? wanted : type.dtype, type.shape}));
  TY_ASSIGN_OR_RETURN(const BlasMatrix left, AsBlasMatrix(executor, a, input_dtype));
  TY_ASSIGN_OR_RETURN(const BlasMatrix right,
                      AsBlasMatrix(executor, b.IsSameViewAs(a) ? left.tensor : b, input_dtype));
  TY_ASSIGN_OR_RETURN(const std::byte* left_data, executor.Data(left.tensor));
  TY_ASSIGN_OR_RETURN(const std::byte* right_data, executor.Data(right.tensor));
  TY_ASSIGN_OR_RETURN(std::byte * out, executor.Data(result));

  const Shape batch(type.shape.begin(), type.shape.end() - 2);
  const Walk<2> walk =
      MakeWalk(batch, BatchStrides(left.tensor, batch), BatchStrides(right.tensor, batch));
  for (std::int64_t first = 0; first < walk.count(); first += walk.inner().extent) {
    const auto operand = [&](const BlasMatrix& matrix, const std::byte* data, int index) {
      return GemmOperand{.data = data + (walk.Locate(first).of[index] * ItemSize(input_dtype)),
                         .transpose = !matrix.stores_transpose,
                         .leading = matrix.leading,
                         .batch_stride = walk.inner().stride[index]};
    };
    // Row-major a @ b is column-major transpose(b) @ transpose(a).
    TY_RETURN_IF_ERROR(
        executor.stream().Gemm({.accumulator = type.dtype,
                                .input_dtype = input_dtype,
                                .m = columns,
                                .n = rows,
                                .k = depth,
                                .batch = walk.inner().extent,
                                .a = operand(right, right_data, 1),
                                .b = operand(left, left_data, 0),
                                .c = out + (first * rows * columns * ItemSize(result.dtype())),
                                .narrows = narrows}));
  }
  return result;
}

absl::StatusOr<Tensor> Gemm(const Executor& executor, const Tensor& a, const Tensor& b,
                            const TensorType& type, DType wanted) {
  if (!IsIntegerOrBool(type.dtype)) return GemmIn(executor, a, b, type, wanted);
  TY_ASSIGN_OR_RETURN(const DType dtype, QuickestExactDType(executor, a, b, type.dtype));
  TY_ASSIGN_OR_RETURN(Tensor sums, GemmIn(executor, a, b, {dtype, type.shape}, dtype));
  if (dtype == type.dtype) return sums;
  // From int64, a negative sum wraps into an unsigned dtype.
  TY_ASSIGN_OR_RETURN(const Tensor integers, executor.Dense(sums, DType::kInt64));
  return executor.Dense(integers, type.dtype);
}

// `a` times each row of `vectors`, as the rows of the result. It reads `a` once, where it lies.
absl::StatusOr<Tensor> TimesFewVectors(const Executor& executor, const Tensor& a,
                                       const Tensor& vectors, DType accumulator) {
  TY_ASSIGN_OR_RETURN(Tensor result,
                      executor.Allocate({accumulator, {vectors.shape()[0], a.shape()[0]}}));
  TY_RETURN_IF_ERROR(RunGemvKernel(executor, a, vectors, result, {}));
  return result;
}

// Whether that is quicker than a product of matrices, which needs many rows to fill its vectors,
// and first converts all of `a`. That product also reads a large `a` slowly if its columns are
// dense.
bool AreFewVectors(const Executor& executor, const Tensor& a, std::int64_t count,
                   DType accumulator) {
  const std::int64_t shorter = std::min(a.shape()[0], a.shape()[1]);
  const bool is_large_by_columns = a.strides()[0] == 1 && shorter >= Threshold(512, 16);
  const std::int64_t most =
      a.dtype() != accumulator || is_large_by_columns ? GemvArgs::kMostVectors : 8;
  return executor.placement() == Placement::kHost && IsRealFloat(accumulator) && count <= most &&
         shorter >= Threshold(64, 2) && a.element_count() >= Threshold(64 * kKiB, 64);
}

// Each matrix of `a` times each row of the matching matrix of `vectors`, as the rows of the result.
absl::StatusOr<Tensor> StackTimesFewVectors(const Executor& executor, const Tensor& a,
                                            const Tensor& vectors, const TensorType& type) {
  TY_ASSIGN_OR_RETURN(const BlasMatrix matrices, AsGemvMatrix(executor, a));
  // The vectors are read where they lie if possible. Those of a broadcast stack or a sliding window
  // share memory, and a copy would be far larger.
  const bool is_usable = vectors.dtype() == type.dtype && FirstMatrix(vectors).is_dense();
  TY_ASSIGN_OR_RETURN(const Tensor rows, is_usable ? vectors : executor.Dense(vectors, type.dtype));
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate(type));
  TY_ASSIGN_OR_RETURN(const GemvArgs args, ArgsOfGemv(executor, a, matrices, rows, result, {}));
  const Shape batch(type.shape.begin(), type.shape.end() - 2);
  TY_RETURN_IF_ERROR(executor.stream().StackedGemv(
      args, MakeWalk(batch, BatchStrides(matrices.tensor, batch), BatchStrides(rows, batch))));
  return result;
}

// Whether StackTimesFewVectors is quicker than Gemm, when each matrix of `a` meets `count` vectors.
bool IsStackOfFewVectors(const Executor& executor, const Tensor& a, std::int64_t count,
                         DType accumulator) {
  const std::int64_t rows = a.shape()[a.rank() - 2];
  const std::int64_t depth = a.shape().back();
  if (executor.placement() != Placement::kHost) return false;
  if (count == 1) return rows * depth >= Threshold(512, 8);
  return IsRealFloat(accumulator) && count <= 8 && std::min(rows, depth) >= Threshold(32, 2) &&
         rows * depth >= Threshold(4 * kKiB, 16);
}

absl::StatusOr<Tensor> MatrixTimesMatrix(const Executor& executor, const Tensor& a, const Tensor& b,
                                         DType accumulator, DType wanted) {
  const std::int64_t rows = a.shape()[0];
  const std::int64_t columns = b.shape()[1];
  if (rows == 1 && columns == 1) return Dot(executor, Line(a, 1), Line(b, 2), accumulator);
  if (columns == 1) return Gemv(executor, a, Line(b, 2), accumulator);
  if (rows == 1) return Gemv(executor, b.Transposed(), Line(a, 1), accumulator);
  if (rows <= columns && AreFewVectors(executor, b.Transposed(), rows, accumulator))
    return TimesFewVectors(executor, b.Transposed(), a, accumulator);
  if (columns < rows && AreFewVectors(executor, a, columns, accumulator)) {
    TY_ASSIGN_OR_RETURN(const Tensor flipped,
                        TimesFewVectors(executor, a, b.Transposed(), accumulator));
    return executor.Copy(flipped.Transposed(), accumulator);
  }
  return Gemm(executor, a, b, {.dtype = accumulator, .shape = {rows, columns}}, wanted);
}

// The vectors have one dtype, and are neither empty nor paged.
absl::StatusOr<Tensor> RunDotKernel(const Executor& executor, const Tensor& x, const Tensor& y,
                                    DType accumulator, bool conjugates_x) {
  TY_ASSIGN_OR_RETURN(const Tensor dense_x, executor.Dense(x, x.dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor dense_y,
                      executor.Dense(y.IsSameViewAs(x) ? dense_x : y, y.dtype()));
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate({.dtype = accumulator}));
  DotArgs args = {.accumulator = accumulator,
                  .input_dtype = x.dtype(),
                  .count = x.element_count(),
                  .conjugates_x = conjugates_x};
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(result));
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(dense_x));
  TY_ASSIGN_OR_RETURN(args.y, executor.Data(dense_y));
  TY_RETURN_IF_ERROR(executor.stream().Dot(args));
  return result;
}

absl::StatusOr<Tensor> PagedDot(const Executor& executor, const Tensor& x, const Tensor& y,
                                DType accumulator) {
  const auto dot = [&](const Tensor& a, const Tensor& b) {
    return Dot(executor, a, b, accumulator);
  };
  TY_ASSIGN_OR_RETURN(std::optional<Tensor> whole, MultiplyWhole(executor, x, y, dot));
  if (whole) return *std::move(whole);
  TY_ASSIGN_OR_RETURN(
      const Tensor sum,
      MultiplyByVectorInParts(executor, x.BroadcastTo({1, x.element_count()}), y, accumulator));
  return sum.Reshaped({});
}

absl::StatusOr<Tensor> PagedGemv(const Executor& executor, const Tensor& a, const Tensor& x,
                                 DType accumulator, const GemvTerms& terms) {
  const auto gemv = [&](const Tensor& matrix, const Tensor& vector) {
    return Gemv(executor, matrix, vector, accumulator, terms);
  };
  const bool is_plain = terms.alpha == Complex<double>{1, 0} && terms.beta == Complex<double>{};
  // A row's sum is the same in any part, so a search need not wait while an assignment is joined.
  const bool spares_a_copy =
      is_plain && executor.placement() == Placement::kHost && a.is_paged() && a.is_dense() &&
      a.buffer()->pager()->Locate(a.span()) == Pager::Whereabouts::kPatched &&
      x.byte_size() * 16 <= PartBytes(executor);
  if (!spares_a_copy) {
    TY_ASSIGN_OR_RETURN(std::optional<Tensor> whole, MultiplyWhole(executor, a, x, gemv));
    if (whole) return *std::move(whole);
  }
  TY_ASSIGN_OR_RETURN(Tensor sums, MultiplyByVectorInParts(executor, a, x, accumulator));
  if (is_plain) return sums;
  TY_ASSIGN_OR_RETURN(const Tensor one, executor.Scalar(1, accumulator));
  return gemv(sums.Reshaped({sums.element_count(), 1}), one.Reshaped({1}));
}

absl::StatusOr<Tensor> PagedAdjointProduct(const Executor& executor, const Tensor& a,
                                           const Tensor& b) {
  const auto multiply = [&](const Tensor& transposed,
                            const Tensor& right) -> absl::StatusOr<Tensor> {
    TY_ASSIGN_OR_RETURN(const BlasMatrix left,
                        AsBlasMatrix(executor, transposed.Transposed(), b.dtype()));
    return AdjointProduct(executor, left.tensor, right);
  };
  return MultiplyInParts(executor, a.Transposed(), b, b.dtype(), multiply);
}

absl::StatusOr<Tensor> PagedMatmul(const Executor& executor, const Tensor& a, const Tensor& b,
                                   DType accumulator, DType wanted) {
  if (a.rank() == 2 && b.rank() == 2 && (a.shape()[0] == 1 || b.shape()[1] == 1)) {
    TY_ASSIGN_OR_RETURN(const Tensor sums, MatrixTimesMatrix(executor, a, b, accumulator, wanted));
    return sums.Reshaped({a.shape()[0], b.shape()[1]});
  }
  const auto multiply = [&](const Tensor& left, const Tensor& right) {
    return Matmul(executor, left, right, accumulator, wanted);
  };
  TY_ASSIGN_OR_RETURN(std::optional<Tensor> whole, MultiplyWhole(executor, a, b, multiply));
  if (whole) return *std::move(whole);
  // Partial sums must not be rounded.
  wanted = accumulator;
  return MultiplyInParts(executor, a, b, accumulator, multiply);
}

}  // namespace

absl::StatusOr<Tensor> Dot(const Executor& executor, const Tensor& x, const Tensor& y,
                           DType accumulator) {
  if (x.element_count() == 0) return executor.Zeros({.dtype = accumulator});
  if (x.is_paged() || y.is_paged()) return PagedDot(executor, x, y, accumulator);
  if (x.dtype() != y.dtype()) {
    // gemv converts its matrix as it reads, so only the wider operand may need a copy.
    const bool x_is_narrower = ItemSize(x.dtype()) < ItemSize(y.dtype());
    const Tensor& row = x_is_narrower ? x : y;
    TY_ASSIGN_OR_RETURN(const Tensor sum, Gemv(executor, row.BroadcastTo({1, row.element_count()}),
                                               x_is_narrower ? y : x, accumulator));
    return sum.Reshaped({});
  }
  return RunDotKernel(executor, x, y, accumulator, /*conjugates_x=*/false);
}

absl::StatusOr<Tensor> ConjugatedDot(const Executor& executor, const Tensor& x, const Tensor& y,
                                     DType accumulator) {
  if (!IsComplex(x.dtype()) || x.element_count() == 0) return Dot(executor, x, y, accumulator);
  if (executor.placement() == Placement::kHost && x.dtype() == y.dtype()) {
    const auto dot = [&](const Tensor& a, const Tensor& b) {
      return RunDotKernel(executor, a, b, accumulator, /*conjugates_x=*/true);
    };
    if (!x.is_paged() && !y.is_paged()) return dot(x, y);
    TY_ASSIGN_OR_RETURN(std::optional<Tensor> whole, MultiplyWhole(executor, x, y, dot));
    if (whole) return *std::move(whole);
  }
  // As matrices of one row, the vectors take the fused path of vecdot, which stores no conjugate.
  Composer c(executor);
  return c.Stored(c.Reshape(c("vecdot", {c.Expand(c.Given(x), 0), c.Expand(c.Given(y), 0)}), {}));
}

absl::StatusOr<Tensor> Gemv(const Executor& executor, const Tensor& a, const Tensor& x,
                            DType accumulator, const GemvTerms& terms) {
  const std::int64_t rows = a.shape()[0];
  const std::int64_t columns = a.shape()[1];
  const TensorType type = {.dtype = accumulator, .shape = {rows}};
  const bool adds_y = !(terms.beta == Complex<double>{});
  if (rows == 0 || (columns == 0 && !adds_y)) return executor.Zeros(type);
  if (columns == 0) {
    // BLAS would leave y unscaled. A column of zeros gives the same empty sums.
    TY_ASSIGN_OR_RETURN(const Tensor zeros,
                        executor.Zeros({.dtype = accumulator, .shape = {rows, 1}}));
    return Gemv(executor, zeros, zeros.View({1}, {1}), accumulator, terms);
  }
  if (a.is_paged() || x.is_paged()) return PagedGemv(executor, a, x, accumulator, terms);
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate(type));
  if (adds_y) TY_RETURN_IF_ERROR(executor.Assign(result, *terms.y));
  TY_RETURN_IF_ERROR(RunGemvKernel(executor, a, x, result, terms));
  return result;
}

absl::StatusOr<Tensor> AdjointProduct(const Executor& executor, const Tensor& a, const Tensor& b) {
  if (a.is_paged()) return PagedAdjointProduct(executor, a, b);
  const DType dtype = a.dtype();
  TY_ASSIGN_OR_RETURN(const BlasMatrix left, AsBlasMatrix(executor, a, dtype));
  TY_ASSIGN_OR_RETURN(const BlasMatrix right,
                      AsBlasMatrix(executor, b.IsSameViewAs(a) ? left.tensor : b, dtype));
  // BLAS conjugates only what it transposes, so the layout of `a` decides that of the result.
  const bool by_rows = left.stores_transpose;
  GemmArgs args = {.accumulator = dtype,
                   .input_dtype = dtype,
                   .m = a.shape()[1],
                   .n = b.shape()[1],
                   .k = a.shape()[0],
                   .batch = 1,
                   .a = {.transpose = true, .leading = left.leading, .conjugate = IsComplex(dtype)},
                   .b = {.transpose = right.stores_transpose != by_rows, .leading = right.leading}};
  TY_ASSIGN_OR_RETURN(args.a.data, executor.Data(left.tensor));
  TY_ASSIGN_OR_RETURN(args.b.data, executor.Data(right.tensor));
  if (by_rows) {
    std::swap(args.m, args.n);
    std::swap(args.a, args.b);
  }
  TY_ASSIGN_OR_RETURN(const Tensor result,
                      executor.Allocate({.dtype = dtype, .shape = {args.n, args.m}}));
  TY_ASSIGN_OR_RETURN(args.c, executor.Data(result));
  TY_RETURN_IF_ERROR(executor.stream().Gemm(args));
  return by_rows ? result : result.Transposed();
}

absl::StatusOr<Tensor> Matmul(const Executor& executor, const Tensor& a, const Tensor& b,
                              DType accumulator, std::optional<DType> final_dtype) {
  const DType wanted = final_dtype.value_or(accumulator);
  if ((a.is_paged() || b.is_paged()) && a.element_count() > 0 && b.element_count() > 0)
    return PagedMatmul(executor, a, b, accumulator, wanted);
  if (a.rank() == 2 && b.rank() == 2 && a.shape()[0] > 1 && a.shape()[1] > 0 && b.shape()[1] > 1)
    return MatrixTimesMatrix(executor, a, b, accumulator, wanted);
  TensorType type = {.dtype = accumulator};
  TY_ASSIGN_OR_RETURN(type.shape, BroadcastShapes(BatchOf(a.shape()), BatchOf(b.shape())));
  type.shape.insert(type.shape.end(), {a.shape()[a.rank() - 2], b.shape().back()});
  if (a.element_count() == 0 || b.element_count() == 0) return executor.Zeros(type);

  if (const int axes = AxesWorthJoining(a, b); axes > 0)
    return TimesSharedMatrices(executor, a, b, axes, type, wanted);
  if (b.shape().back() == 1) {
    // A single column of the result lies as a row would, so the operands may change places.
    if (const int axes = AxesWorthJoining(b.Transposed(), a.Transposed()); axes > 0)
      return TimesSharedMatrices(executor, b.Transposed(), a.Transposed(), axes, type, wanted);
  }
  if (ElementCount(BatchOf(type.shape)) == 1) {
    TY_ASSIGN_OR_RETURN(
        const Tensor product,
        MatrixTimesMatrix(executor, FirstMatrix(a), FirstMatrix(b), accumulator, wanted));
    return product.Reshaped(type.shape);
  }
  if (b.shape().back() == 1 && IsStackOfFewVectors(executor, a, 1, accumulator))
    return StackTimesFewVectors(executor, a, b.Transposed(), type);
  if (IsStackOfFewVectors(executor, b.Transposed(), a.shape()[a.rank() - 2], accumulator))
    return StackTimesFewVectors(executor, b.Transposed(), a, type);
  return Gemm(executor, a, b, type, wanted);
}

}  // namespace tensoryard

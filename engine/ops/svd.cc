#include "engine/ops/svd.h"

#include "engine/core/status.h"
#include "engine/ops/matrices.h"
#include "engine/ops/tall_qr.h"

namespace tensoryard {
namespace {

// Row-major, `wide` reads as its tall transpose in column-major, whose `u` and `vt` read back as
// our vh and u. No conjugation is involved. Gives no tensors if the driver did not converge.
absl::StatusOr<Tensors> TryWideSvd(const Executor& executor, const Tensor& wide, SvdVectors vectors,
                                   SvdDriver driver) {
  const DType dtype = FactorDType(wide.dtype());
  SvdArgs args = {.dtype = dtype,
                  .vectors = vectors,
                  .driver = driver,
                  .m = wide.shape().back(),
                  .n = wide.shape()[wide.rank() - 2]};
  args.batch = wide.element_count() / (args.m * args.n);
  TY_RETURN_IF_ERROR(executor.stream().CheckSvdSize(args));

  Tensors results;
  const auto add_result = [&](const TensorType& type, void*& data) -> absl::Status {
    TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate(type));
    TY_ASSIGN_OR_RETURN(data, executor.Data(results.emplace_back(std::move(result))));
    return absl::OkStatus();
  };
  const bool has_vectors = vectors != SvdVectors::kNone;
  if (has_vectors)
    TY_RETURN_IF_ERROR(add_result(Stacked(wide.shape(), dtype, {args.n, args.n}), args.vt));
  TY_RETURN_IF_ERROR(add_result(Stacked(wide.shape(), ComponentType(dtype), {args.n}), args.s));
  if (has_vectors) {
    TY_RETURN_IF_ERROR(
        add_result(Stacked(wide.shape(), dtype, {args.u_columns(), args.m}), args.u));
  }
  TY_ASSIGN_OR_RETURN(const Tensor copy, executor.Copy(wide, dtype));
  TY_ASSIGN_OR_RETURN(args.a, executor.Data(copy));
  TY_RETURN_IF_ERROR(RequireFinite(executor, copy).status());

  TY_ASSIGN_OR_RETURN(const bool converged, executor.stream().Svd(args));
  return converged ? results : Tensors{};
}

absl::StatusOr<Tensors> WideSvd(const Executor& executor, const Tensor& wide, SvdVectors vectors) {
  for (const SvdDriver driver : {SvdDriver::kFast, SvdDriver::kRobust}) {
    TY_ASSIGN_OR_RETURN(Tensors results, TryWideSvd(executor, wide, vectors, driver));
    if (!results.empty()) return results;
  }
  return WithKind(InvalidArgument("did not converge"), ErrorKind::kLinearAlgebra);
}

// By the device's own drivers alone.
absl::StatusOr<Tensors> DirectSvd(const Executor& executor, const Tensor& a, SvdVectors vectors) {
  if (a.shape()[a.rank() - 2] <= a.shape().back()) return WideSvd(executor, a, vectors);
  return OfTranspose(WideSvd(executor, a.Transposed(), vectors));
}

// Smaller matrices gain nothing from the extra calls, and those of a stack can share the cores.
bool IsWorthQrFirst(std::int64_t m, std::int64_t n, bool is_stacked) {
  return m >= 2 * n && m * n >= (is_stacked ? 256 * kKiB : 8 * kKiB);
}

absl::StatusOr<Tensors> FirstTriplets(const Executor& executor, Tensors factors,
                                      std::int64_t rank) {
  if (factors.size() == 1 || factors[1].element_count() == rank) return factors;
  const Tensors views = {ColumnsOf(factors[0], 0, rank), factors[1].View({rank}, {1}),
                         ColumnsOf(factors[2].Transposed(), 0, rank).Transposed()};
  // A view would keep all of its source in memory.
  for (std::size_t i = 0; i < views.size(); ++i) {
    TY_ASSIGN_OR_RETURN(factors[i], executor.Copy(views[i], views[i].dtype()));
  }
  return factors;
}

// Nothing if only a driver that rescales can be trusted with the matrix.
absl::StatusOr<std::optional<TallQr>> FastestSafeQr(const Executor& executor, const Tensor& matrix,
                                                    bool wants_q) {
  TY_ASSIGN_OR_RETURN(const Tensor a, ReadyToFactor(executor, matrix));
  TY_ASSIGN_OR_RETURN(std::optional<TallQr> qr, CholeskyQr(executor, a));
  if (qr) return qr;
  TY_ASSIGN_OR_RETURN(const double largest, RequireFinite(executor, a));
  if (!IsModerate(a.dtype(), largest)) return std::nullopt;
  return HouseholderQr(executor, a, wants_q);
}

// Of one matrix with at least as many rows as columns. `vectors` is not kFull.
absl::StatusOr<Tensors> TallSvd(const Executor& executor, const Tensor& a, SvdVectors vectors,
                                std::int64_t rank) {
  const bool has_vectors = vectors != SvdVectors::kNone;
  std::optional<TallQr> qr;
  if (IsWorthQrFirst(a.shape()[0], a.shape()[1], /*is_stacked=*/false)) {
    TY_ASSIGN_OR_RETURN(qr, FastestSafeQr(executor, a, has_vectors));
  }
  TY_ASSIGN_OR_RETURN(Tensors factors, DirectSvd(executor, qr ? qr->r : a, vectors));
  TY_ASSIGN_OR_RETURN(factors, FirstTriplets(executor, std::move(factors), rank));
  if (qr && has_vectors) {
    TY_ASSIGN_OR_RETURN(factors[0], qr->TimesQ(executor, factors[0]));
  }
  return factors;
}

absl::StatusOr<Tensors> TallSvdOfEach(const Executor& executor, const Tensor& stack,
                                      SvdVectors vectors) {
  const Shape leading(stack.shape().begin(), stack.shape().end() - 2);
  const Shape extents(stack.shape().end() - 2, stack.shape().end());
  const Walk<1> walk = MakeWalk(leading, stack.strides());
  Tensors results;
  for (std::int64_t i = 0; i < walk.count(); ++i) {
    const Tensor matrix = stack.View(
        extents, Strides(stack.strides().end() - 2, stack.strides().end()), walk.Locate(i).of[0]);
    const absl::StatusOr<Tensors> factored = TallSvd(executor, matrix, vectors, extents[1]);
    if (KindOf(factored.status()) == ErrorKind::kLinearAlgebra) {
      // This finds the same flaw, and says where in the stack it is.
      TY_ASSIGN_OR_RETURN(const Tensor whole, ReadyToFactor(executor, stack));
      TY_RETURN_IF_ERROR(RequireFinite(executor, whole).status());
    }
    TY_ASSIGN_OR_RETURN(const Tensors factors, factored);
    for (std::size_t f = 0; f < factors.size(); ++f) {
      const Shape& shape = factors[f].shape();
      if (i == 0) {
        TensorType type = {.dtype = factors[f].dtype(), .shape = leading};
        type.shape.insert(type.shape.end(), shape.begin(), shape.end());
        TY_ASSIGN_OR_RETURN(Tensor result, executor.Allocate(std::move(type)));
        results.push_back(std::move(result));
      }
      TY_RETURN_IF_ERROR(executor.Assign(
          results[f].View(shape, RowMajorStrides(shape), i * ElementCount(shape)), factors[f]));
    }
  }
  return results;
}

}  // namespace

absl::StatusOr<Tensors> Svd(const Executor& executor, const Tensor& a, SvdVectors vectors) {
  const std::int64_t m = a.shape()[a.rank() - 2];
  const std::int64_t n = a.shape().back();
  if (vectors == SvdVectors::kFull ||
      !IsWorthQrFirst(std::max(m, n), std::min(m, n), /*is_stacked=*/a.rank() > 2)) {
    return DirectSvd(executor, a, vectors);
  }
  if (m < n) return OfTranspose(Svd(executor, a.Transposed(), vectors));
  return a.rank() == 2 ? TallSvd(executor, a, vectors, n) : TallSvdOfEach(executor, a, vectors);
}

absl::StatusOr<Tensors> LeadingSvd(const Executor& executor, const Tensor& a, std::int64_t rank) {
  return TallSvd(executor, a, SvdVectors::kThin, rank);
}

absl::StatusOr<Tensors> OfTranspose(absl::StatusOr<Tensors> factors) {
  if (!factors.ok() || factors->size() == 1) return factors;
  return Tensors{(*factors)[2].Transposed(), (*factors)[1], (*factors)[0].Transposed()};
}

}  // namespace tensoryard

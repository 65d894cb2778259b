#include "engine/ops/svd.h"

#include <cmath>

#include "engine/core/status.h"

namespace tensoryard {
namespace {

// LAPACK can loop forever on Inf, and cuSOLVER can hide NaN.
absl::Status RequireFinite(const Executor& executor, const Tensor& dense) {
  TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(dense));
  if (std::isfinite(largest)) return absl::OkStatus();
  return WithKind(InvalidArgument("the matrix contains %s; every value must be finite",
                                  std::isnan(largest) ? "NaN" : "Inf"),
                  ErrorKind::kLinearAlgebra);
}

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
  TY_ASSIGN_OR_RETURN(const std::int64_t workspace_bytes,
                      executor.stream().SvdWorkspaceBytes(args));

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
  TY_ASSIGN_OR_RETURN(const Tensor workspace, executor.AllocateBytes(workspace_bytes));
  TY_ASSIGN_OR_RETURN(args.workspace, executor.Data(workspace));
  TY_ASSIGN_OR_RETURN(const Tensor copy, executor.Copy(wide, dtype));
  TY_ASSIGN_OR_RETURN(args.a, executor.Data(copy));
  TY_RETURN_IF_ERROR(RequireFinite(executor, copy));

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

}  // namespace

absl::StatusOr<Tensors> Svd(const Executor& executor, const Tensor& a, SvdVectors vectors) {
  if (a.shape()[a.rank() - 2] <= a.shape().back()) return WideSvd(executor, a, vectors);
  TY_ASSIGN_OR_RETURN(Tensors results, WideSvd(executor, a.Transposed(), vectors));
  if (vectors == SvdVectors::kNone) return results;
  return Tensors{results[2].Transposed(), results[1], results[0].Transposed()};
}

}  // namespace tensoryard

#include "engine/store/accumulation.h"

#include <cmath>

namespace tensoryard {
namespace {

absl::Status CheckAlpha(Complex<double> alpha, DType dtype) {
  if (dtype == DType::kBool) return TypeError("cannot add up bools");
  if (alpha.imag != 0 && !IsComplex(dtype))
    return TypeError("alpha is complex, and it holds %v", dtype);
  if (IsIntegerOrBool(dtype) &&
      (alpha.real != std::trunc(alpha.real) || std::abs(alpha.real) >= 0x1p53)) {
    return TypeError("it holds %v, so alpha must be an integer below 2^53, got %g", dtype,
                     alpha.real);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Scaled(const Executor& executor, const Tensor& x, Complex<double> alpha,
                              DType dtype) {
  TY_ASSIGN_OR_RETURN(Tensor converted, x.dtype() == dtype ? x : executor.Copy(x, dtype));
  if (alpha == Complex<double>{1, 0}) return converted;
  TY_ASSIGN_OR_RETURN(const Tensor factor,
                      IsIntegerOrBool(dtype)
                          ? executor.Scalar(static_cast<std::int64_t>(alpha.real), dtype)
                          : executor.Scalar(alpha, dtype));
  return executor.Binary(ScalarFunction::kMultiply, converted, factor.BroadcastTo(x.shape()));
}

}  // namespace

absl::StatusOr<Tensor> Accumulated(const std::optional<Stored>& existing, const Tensor& x,
                                   Complex<double> alpha, Streams& streams) {
  const TensorType& type = existing ? existing->info.type : x.type();
  if (type.shape != x.shape()) return InvalidArgument("it holds %v, got %v", type, x.type());
  if (Promote(type.dtype, x.dtype()) != type.dtype) {
    return TypeError("it holds %v, which cannot take %v without loss", type.dtype, x.dtype());
  }
  TY_RETURN_IF_ERROR(CheckAlpha(alpha, type.dtype));
  TY_ASSIGN_OR_RETURN(
      const Executor executor,
      Executor::Create(streams, existing ? existing->info.placement : x.placement()));
  // A narrow float rounds once.
  const bool widens = IsNarrowFloat(type.dtype) && alpha != Complex<double>{1, 0};
  const DType working = widens ? DType::kFloat32 : type.dtype;
  TY_ASSIGN_OR_RETURN(Tensor sum, Scaled(executor, x, alpha, working));
  if (existing) {
    TY_ASSIGN_OR_RETURN(Tensor old, existing->AsTensor(executor.OnHost()));
    TY_ASSIGN_OR_RETURN(old, Scaled(executor, old, {1, 0}, working));
    TY_ASSIGN_OR_RETURN(sum, executor.Binary(ScalarFunction::kAdd, old, sum));
  }
  return Scaled(executor, sum, {1, 0}, type.dtype);
}

}  // namespace tensoryard

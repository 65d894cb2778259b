#include "engine/memory/executor.h"

#include <cmath>

#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/memory/paged_passes.h"
#include "engine/memory/paging.h"

namespace tensoryard {

absl::StatusOr<Executor> Executor::Create(Streams& streams, Placement placement) {
  TY_ASSIGN_OR_RETURN(Stream * stream, streams.For(placement));
  return Executor(streams, placement, *stream);
}

absl::StatusOr<Tensor> Executor::ToHost(const Tensor& tensor) const {
  if (tensor.is_paged()) return Resident(OnHost(), tensor);
  Tensor wanted = tensor;
  if (tensor.host_data() == nullptr && tensor.buffer()->bytes() > 2 * tensor.byte_size()) {
    TY_ASSIGN_OR_RETURN(const Executor there, Create(*streams_, Placement::kAccelerator));
    TY_ASSIGN_OR_RETURN(wanted, there.Copy(tensor, tensor.dtype()));
  }
  TY_RETURN_IF_ERROR(OnHost().Data(wanted).status());
  return wanted;
}

absl::StatusOr<Tensor> Executor::Allocate(TensorType type) const {
  TY_RETURN_IF_ERROR(Validate(type));
  return Tensor::Allocate(std::move(type), placement_, *streams_);
}

absl::StatusOr<Tensor> Executor::Zeros(TensorType type) const {
  TY_ASSIGN_OR_RETURN(Tensor zeros, Allocate(std::move(type)));
  if (zeros.element_count() == 0) return zeros;
  TY_ASSIGN_OR_RETURN(std::byte * data, Data(zeros));
  TY_RETURN_IF_ERROR(stream_->Zero(data, zeros.byte_size()));
  return zeros;
}

absl::Status Executor::Assign(const Tensor& to, const Tensor& from, bool saturate) const {
  TY_ASSERT(to.shape() == from.shape());
  if (to.element_count() == 0) return absl::OkStatus();
  if (from.is_paged()) {
    return FillFromPaged(*this, Expression(from), to,
                         [&](const Expression& part, const Tensor& its_place) {
                           return Assign(its_place, *part.tensor(), saturate);
                         });
  }
  const bool converts = to.dtype() != from.dtype() || saturate;
  if (converts && !saturate && !(from.is_dense() && to.is_dense())) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): one conversion always fits.
    return Expression(from).Converted(to.dtype())->EvaluateInto(*this, to);
  }
  // Only the kernel for dense tensors can saturate.
  if (saturate && !from.is_dense()) {
    TY_ASSIGN_OR_RETURN(const Tensor dense, Copy(from, from.dtype()));
    return Assign(to, dense, saturate);
  }
  if (saturate && !to.is_dense()) {
    TY_ASSIGN_OR_RETURN(const Tensor converted, Copy(from, to.dtype(), saturate));
    return Assign(to, converted);
  }
  TY_ASSIGN_OR_RETURN(std::byte * target, Data(to));
  TY_ASSIGN_OR_RETURN(const std::byte* source, Data(from));
  if (converts) {
    return stream_->Convert({.to_dtype = to.dtype(),
                             .from_dtype = from.dtype(),
                             .saturate = saturate,
                             .count = to.element_count(),
                             .to = target,
                             .from = source});
  }
  const Direction direction =
      placement_ == Placement::kHost ? Direction::kHostToHost : Direction::kDeviceToDevice;
  return CountCopy(stream_->account(), direction, to.byte_size(), *stream_, [&] {
    CopyArgs args = {.width = ItemSize(to.dtype()), .to = target, .from = source};
    args.walk.Append({.extent = 1, .stride = {1, 1}});
    for (const int axis : OrderOf(to.shape(), to.strides()).value_or(RowMajorOrder(to.shape())))
      args.walk.Append({to.shape()[axis], {to.strides()[axis], from.strides()[axis]}});
    return stream_->Copy(args);
  });
}

absl::StatusOr<Tensor> Executor::Copy(const Tensor& from, DType dtype, bool saturate) const {
  TY_ASSIGN_OR_RETURN(Tensor copy, Allocate({.dtype = dtype, .shape = from.shape()}));
  TY_RETURN_IF_ERROR(Assign(copy, from, saturate));
  return copy;
}

absl::StatusOr<Tensor> Executor::Dense(const Tensor& from, DType dtype) const {
  if (from.dtype() == dtype && from.is_dense()) return Resident(*this, from);
  return Copy(from, dtype);
}

absl::StatusOr<Tensor> Executor::Binary(ScalarFunction function, const Tensor& a,
                                        const Tensor& b) const {
  const std::optional<Expression> applied =
      Expression::Apply(function, std::array{Expression(a), Expression(b)});
  TY_ASSIGN_OR_RETURN(Tensor result, Allocate(a.type()));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): two tensors always fit.
  TY_RETURN_IF_ERROR(applied->EvaluateInto(*this, result));
  return result;
}

bool Executor::MayOverwrite(const Tensor& tensor, std::int64_t holders) const {
  return tensor.placement() == placement_ && tensor.buffer().use_count() == holders &&
         tensor.fills_buffer() && tensor.buffer()->ClaimForWriting(placement_, *streams_);
}

absl::StatusOr<Reals> Executor::RealsOf(const Tensor& dense) const {
  TY_ASSIGN_OR_RETURN(std::byte * data, Data(dense));
  return Reals{.dtype = ComponentType(dense.dtype()),
               .count = dense.element_count() * ComponentCount(dense.dtype()),
               .data = data};
}

absl::StatusOr<double> Executor::Norm(const Tensor& dense) const {
  if (dense.element_count() == 0) return 0.0;
  TY_ASSIGN_OR_RETURN(const Reals values, RealsOf(dense));
  TY_ASSIGN_OR_RETURN(const Tensor sum, Allocate({.dtype = values.dtype}));
  TY_ASSIGN_OR_RETURN(std::byte * out, Data(sum));
  TY_RETURN_IF_ERROR(stream_->Dot({.accumulator = values.dtype,
                                   .input_dtype = values.dtype,
                                   .count = values.count,
                                   .out = out,
                                   .x = values.data,
                                   .y = values.data}));
  TY_ASSIGN_OR_RETURN(const double squares, Read<double>(sum));
  return std::sqrt(squares);
}

absl::StatusOr<double> Executor::MaxMagnitude(const Tensor& dense) const {
  if (dense.element_count() == 0) return 0.0;
  TY_ASSIGN_OR_RETURN(const Reals values, RealsOf(dense));
  return stream_->MaxMagnitude(values);
}

}  // namespace tensoryard

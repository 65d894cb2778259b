#include "engine/cuda/matrix_stacks.h"

#include <algorithm>

#include "engine/backend/thresholds.h"

namespace tensoryard::cuda {

absl::StatusOr<Block> Stack::Addresses(CudaStream& stream, std::int64_t count) const {
  TY_ASSIGN_OR_RETURN(Block pointers, stream.Scratch(count * std::int64_t{sizeof(void*)}));
  TY_RETURN_IF_ERROR(
      Check(LaunchAddresses(stream.Activate(), As<void*>(pointers), count, data, bytes_of_each)));
  return pointers;
}

bool IsTiny(std::int64_t side) { return side <= Threshold(kLargestTinyMatrix, 3); }

bool IsForBatchedRoutines(std::int64_t batch, std::int64_t side) {
  return batch > 1 && side <= Threshold(256, 6) && 16 * batch >= side;
}

absl::Status ForEachBatch(Stream& stream, std::int64_t batch,
                          absl::FunctionRef<absl::Status(std::int64_t, int)> run) {
  const std::int64_t most = Threshold(32 * kKiB, 2);
  for (std::int64_t first = 0; first < batch; first += most) {
    TY_RETURN_IF_ERROR(stream.CancellationStatus());
    TY_RETURN_IF_ERROR(run(first, static_cast<int>(std::min(most, batch - first))));
  }
  return absl::OkStatus();
}

absl::StatusOr<Infos> Infos::Create(CudaStream& stream, std::int64_t count) {
  const std::int64_t bytes = count * std::int64_t{sizeof(int)};
  TY_ASSIGN_OR_RETURN(Block block, stream.Scratch(bytes));
  TY_RETURN_IF_ERROR(stream.Zero(block.get(), bytes));
  return Infos(stream, count, std::move(block));
}

absl::StatusOr<bool> Infos::AreAllZero() const {
  InfoSummary summary{};
  TY_RETURN_IF_ERROR(stream_->Summarize(&summary, sizeof(summary), [&](void* out) {
    return LaunchSummarizeInfos(stream_->Activate(), at(0), count_, static_cast<InfoSummary*>(out));
  }));
  if (summary.refused_argument != 0)
    return absl::InternalError(
        absl::StrFormat("cuSOLVER refused argument %d", summary.refused_argument));
  return summary.has_failure == 0;
}

absl::StatusOr<FirstFailure> Infos::FirstNonzero() const {
  TY_ASSIGN_OR_RETURN(const bool are_all_zero, AreAllZero());
  if (are_all_zero) return std::nullopt;
  TY_ASSIGN_OR_RETURN(const std::vector<int> infos, Read());
  return std::ranges::find_if(infos, [](int info) { return info != 0; }) - infos.begin();
}

absl::StatusOr<std::vector<int>> Infos::Read() const {
  std::vector<int> infos(count_);
  TY_RETURN_IF_ERROR(stream_->CopyToHost(infos.data(), at(0), count_ * std::int64_t{sizeof(int)}));
  return infos;
}

absl::Status CheckOrthonormal(CudaStream& stream, const ProductCheck& check,
                              const GemmOperand& factor, std::int64_t columns) {
  GemmOperand adjoint = factor;
  adjoint.transpose = true;
  adjoint.conjugate = IsComplex(check.dtype);
  TY_RETURN_IF_ERROR(stream.Gemm({check.dtype, check.dtype, columns, columns, factor.leading,
                                  check.batch, adjoint, factor, check.products}));
  return Check(LaunchCheckIdentities(stream.Activate(), check, columns));
}

absl::StatusOr<Rescaling> Rescaling::Apply(CudaStream& stream, std::int64_t batch,
                                           const Stack& matrices) {
  const DType dtype = ComponentType(matrices.dtype);
  TY_ASSIGN_OR_RETURN(Block extremes, stream.Scratch(2 * batch * ItemSize(dtype)));
  const std::int64_t length = matrices.bytes_of_each / ItemSize(dtype);
  ReduceArgs args = {.outer = batch,
                     .length = length,
                     .inner = 1,
                     .terms = DenseValues(dtype, matrices.data, batch * length),
                     .out_dtype = dtype};
  for (const int side : {0, 1}) {
    args.reduction = side == 0 ? Reduction::kMaximum : Reduction::kMinimum;
    args.out = Stack(extremes.get(), dtype, batch)[side];
    TY_RETURN_IF_ERROR(stream.Reduce(args));
  }
  Rescaling rescaling(stream, batch, std::move(extremes));
  TY_RETURN_IF_ERROR(rescaling.Scale(matrices, /*undoes=*/false));
  return rescaling;
}

absl::Status Rescaling::Scale(const Stack& stack, bool undoes) const {
  const DType dtype = ComponentType(stack.dtype);
  const Stack extremes(extremes_.get(), dtype, batch_);
  return Check(
      LaunchScale(stream_->Activate(), {dtype, batch_, stack.bytes_of_each / ItemSize(dtype),
                                        undoes, extremes[0], extremes[1], stack.data}));
}

}  // namespace tensoryard::cuda

#pragma once

// For codecs whose payload a kernel reads or writes. Blobs are built and checked on the host.

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "engine/codec/blob.h"
#include "engine/core/status.h"

namespace tensoryard::codec {

// Makes a blob whose payload `fill` writes on the executor's device.
inline absl::StatusOr<Tensor> EncodeOnDevice(const Executor& executor, const BlobHeader& header,
                                             std::int64_t payload_bytes,
                                             absl::FunctionRef<absl::Status(std::byte*)> fill) {
  TY_ASSIGN_OR_RETURN(BlobWriter writer, BlobWriter::Create(executor, header, payload_bytes));
  if (executor.placement() == Placement::kHost) {
    TY_RETURN_IF_ERROR(fill(writer.payload()));
  } else {
    TY_ASSIGN_OR_RETURN(const Tensor payload, executor.AllocateBytes(payload_bytes));
    TY_ASSIGN_OR_RETURN(std::byte * data, executor.Data(payload));
    TY_RETURN_IF_ERROR(fill(data));
    TY_RETURN_IF_ERROR(executor.stream().CopyToHost(writer.payload(), data, payload_bytes));
  }
  return std::move(writer).Finish();
}

// Makes a tensor of `type`, which `decode(payload, values)` fills on the executor's device.
inline absl::StatusOr<Tensor> DecodeOnDevice(
    const Executor& executor, const Tensor& payload, const TensorType& type,
    absl::FunctionRef<absl::Status(std::byte*, const Reals&)> decode) {
  TY_ASSIGN_OR_RETURN(Tensor values, executor.Allocate(type));
  TY_ASSIGN_OR_RETURN(const Reals reals, executor.RealsOf(values));
  TY_ASSIGN_OR_RETURN(std::byte * data, executor.Data(payload));
  TY_RETURN_IF_ERROR(decode(data, reals));
  return values;
}

}  // namespace tensoryard::codec

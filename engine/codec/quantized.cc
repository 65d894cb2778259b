#include "engine/codec/quantized.h"

#include "engine/backend/quantization.h"
#include "engine/codec/codec.h"
#include "engine/codec/device_payload.h"

namespace tensoryard::codec {
namespace {

std::int64_t RangesBytes(DType code_dtype, DType dtype, std::int64_t count) {
  return CeilDiv(count, kQuantizationBlock) * RangeWidth(code_dtype) * ItemSize(dtype);
}

std::int64_t PayloadBytes(DType code_dtype, const TensorType& type) {
  const std::int64_t count = type.element_count();
  return RangesBytes(code_dtype, type.dtype, count) + (count * ItemSize(code_dtype));
}

QuantizeArgs ArgsFor(DType code_dtype, const Reals& values, std::byte* payload) {
  return {.values = values,
          .code_dtype = code_dtype,
          .ranges = payload,
          .codes = payload + RangesBytes(code_dtype, values.dtype, values.count)};
}

}  // namespace

absl::StatusOr<Tensor> EncodeQuantized(DType code_dtype, const Executor& executor,
                                       const Tensor& values, const BlobHeader& header) {
  TY_RETURN_IF_ERROR(RequireFinite(executor, values));
  TY_ASSIGN_OR_RETURN(const Reals reals, executor.RealsOf(values));
  return EncodeOnDevice(executor, header, PayloadBytes(code_dtype, values.type()),
                        [&](std::byte* payload) {
                          return executor.stream().Quantize(ArgsFor(code_dtype, reals, payload));
                        });
}

absl::StatusOr<Tensor> DecodeQuantized(DType code_dtype, const Executor& executor, const Blob& blob,
                                       const TensorType& type) {
  TY_RETURN_IF_ERROR(blob.ExpectPayloadBytes(PayloadBytes(code_dtype, type)));
  return DecodeOnDevice(executor, blob.payload, type, [&](std::byte* payload, const Reals& values) {
    return executor.stream().Dequantize(ArgsFor(code_dtype, values, payload));
  });
}

}  // namespace tensoryard::codec

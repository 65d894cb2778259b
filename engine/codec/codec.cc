#include "engine/codec/codec.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_join.h"
#include "engine/codec/lossless.h"
#include "engine/codec/quantized.h"
#include "engine/codec/threshold.h"
#include "engine/codec/zfp_codec.h"
#include "engine/core/status.h"

namespace tensoryard::codec {
namespace {

template <Compressor kCompressor>
constexpr Codec Lossless(std::string_view name, std::uint8_t id) {
  return {name,
          id,
          false,
          "",
          [](const auto&... args) { return EncodeLossless(kCompressor, args...); },
          [](const auto&... args) { return DecodeLossless(kCompressor, args...); }};
}

template <DType kCode>
constexpr Codec Quantized(std::string_view name, std::uint8_t id) {
  return {name,
          id,
          true,
          "",
          [](const auto&... args) { return EncodeQuantized(kCode, args...); },
          [](const auto&... args) { return DecodeQuantized(kCode, args...); }};
}

constexpr std::array kCodecs = {
    Codec{"none", 1, false, "", EncodeRaw, DecodeRaw},
    Lossless<Compressor::kLz4>("lz4", 2),
    Lossless<Compressor::kZstd>("zstd", 3),
    Lossless<Compressor::kZlib>("zlib", 4),
    Codec{"zfp", 5, true, "tolerance", EncodeZfp, DecodeZfp},
    Quantized<DType::kFloat16>("float16", 6),
    Quantized<DType::kBFloat16>("bfloat16", 7),
    Quantized<DType::kFloat8E4M3>("float8", 8),
    Quantized<DType::kInt16>("int16", 9),
    Quantized<DType::kInt8>("int8", 10),
    Quantized<DType::kUint8>("uint8", 11),
    Codec{"threshold", 12, true, "t", EncodeIndexList, DecodeIndexList},
    Codec{"bitmap", 13, true, "t", EncodeBitmap, DecodeBitmap},
    Codec{"flexible_threshold", 14, true, "fraction", EncodeLargestShare, DecodeIndexList},
};

DType WorkingDType(const Codec& codec, DType dtype) {
  return codec.lossy && IsNarrowFloat(dtype) ? DType::kFloat32 : dtype;
}

}  // namespace

std::span<const Codec> AllCodecs() { return kCodecs; }

absl::StatusOr<const Codec*> FindCodec(std::string_view name) {
  const auto* found = std::ranges::find(kCodecs, name, &Codec::name);
  if (found != kCodecs.end()) return found;
  return InvalidArgument(
      "unknown codec %s; the codecs are %s", Quoted(name),
      absl::StrJoin(kCodecs, ", ", [](std::string* out, const Codec& c) { *out += c.name; }));
}

absl::Status CheckSettings(const Codec& codec, DType dtype, double parameter) {
  if (codec.lossy && !IsRealFloat(dtype)) {
    return TypeError("codec %s needs real floats, got %v; convert first, or use a lossless codec",
                     codec.name, dtype);
  }
  if (codec.parameter.empty()) return absl::OkStatus();
  if (!std::isfinite(parameter) || parameter <= 0) {
    return InvalidArgument("%s must be positive and finite, got %g", codec.parameter, parameter);
  }
  if (codec.parameter == "fraction" && parameter > 1) {
    return InvalidArgument("fraction must be at most 1, got %g", parameter);
  }
  return codec.parameter == "t" ? ThresholdIn(dtype, parameter).status() : absl::OkStatus();
}

absl::StatusOr<Tensor> Compress(const Executor& executor, const Codec& codec, const Tensor& values,
                                double parameter) {
  const BlobHeader header = {.codec_id = codec.id, .type = values.type(), .parameter = parameter};
  if (values.element_count() == 0) {
    TY_ASSIGN_OR_RETURN(BlobWriter writer, BlobWriter::Create(executor, header, 0));
    return std::move(writer).Finish();
  }
  TY_ASSIGN_OR_RETURN(const Tensor dense,
                      executor.Dense(values, WorkingDType(codec, values.dtype())));
  return codec.encode(executor, dense, header);
}

absl::StatusOr<Tensor> Decompress(const Executor& executor, const Tensor& bytes) {
  TY_ASSIGN_OR_RETURN(const Blob blob, OpenBlob(executor, bytes));
  const TensorType& type = blob.header.type;
  const auto* codec = std::ranges::find(kCodecs, blob.header.codec_id, &Codec::id);
  if (codec == kCodecs.end()) {
    return InvalidArgument("the blob uses codec number %d, which this server does not have",
                           blob.header.codec_id);
  }
  if (codec->lossy && !IsRealFloat(type.dtype)) {
    return Damaged(absl::StrFormat("codec %s cannot hold %v", codec->name, type.dtype));
  }
  if (type.element_count() == 0) {
    TY_RETURN_IF_ERROR(blob.ExpectPayloadBytes(0));
    return executor.Allocate(type);
  }
  const TensorType working = {.dtype = WorkingDType(*codec, type.dtype), .shape = type.shape};
  TY_ASSIGN_OR_RETURN(const Tensor values, codec->decode(executor, blob, working));
  if (working.dtype == type.dtype) return values.PlacedOn(executor.placement());
  return executor.Copy(values, type.dtype, /*saturate=*/true);
}

absl::Status RequireFinite(const Executor& executor, const Tensor& values) {
  TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(values));
  if (std::isfinite(largest)) return absl::OkStatus();
  return InvalidArgument("the input contains %s, which this codec cannot represent",
                         std::isnan(largest) ? "NaN" : "Inf");
}

}  // namespace tensoryard::codec

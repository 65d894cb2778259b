#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "engine/codec/codec.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

constexpr std::array kRealFloats = {DType::kFloat8E4M3, DType::kFloat16, DType::kBFloat16,
                                    DType::kFloat32, DType::kFloat64};

Attributes With(std::string_view name, double parameter = 0.75) {
  Attributes attributes = {{"codec", std::string(name)}};
  const std::string_view key = Ok(codec::FindCodec(name))->parameter;
  if (!key.empty()) attributes.emplace_back(key, parameter);
  return attributes;
}

Real LargestMagnitude(std::span<const Number> values) {
  Real largest = 0;
  for (const Number value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

TEST_P(Parity, LosslessCodecsAreExact) {
  for (const std::string_view name : {"none", "lz4", "zstd", "zlib"}) {
    for (const DType dtype : kAllDTypes) {
      for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{33, 41}}) {
        const Array x = Random(dtype, shape);
        const Values blob =
            Queue(*session_, "compress", {Put(x, Layout::kColumnMajor)}, With(name));
        EXPECT_TRUE(Identical(Call("decompress", blob), x)) << absl::StrCat(name, " ", x.type);
      }
    }
  }
}

TEST_P(Parity, LosslessCodecsShrinkCountersAndSparseBytes) {
  Array counter = Vector(DType::kInt64, std::vector<Number>(70001));
  for (std::size_t i = 0; i < counter.values.size(); ++i) counter.values[i] = static_cast<Real>(i);
  Array sparse = Vector(DType::kUint8, std::vector<Number>(530000));
  sparse.values[529999] = 7;
  for (const Array& x : {counter, sparse}) {
    const ValuePtr value = Put(x);
    for (const std::string_view name : {"lz4", "zstd", "zlib"}) {
      const Values blob = Queue(*session_, "compress", {value}, With(name));
      EXPECT_TRUE(Identical(Call("decompress", blob), x)) << name;
      EXPECT_LT(Ok(Fetch(blob[0])).byte_size(), x.type.byte_size() / 20) << name;
    }
  }
}

TEST_P(Parity, QuantizersKeepTheirDocumentedBounds) {
  // Relative to the value, and to its block's largest magnitude.
  struct Bound {
    std::string_view codec;
    Real of_value;
    Real of_block;
  };
  constexpr std::array<Bound, 6> kBounds = {{{"float16", 0x1p-11, 0x1p-39},
                                             {"bfloat16", 0x1p-8, 0x1p-126},
                                             {"float8", 0x1p-4, 0x1p-17},
                                             {"int16", 0, 1.0L / 65534},
                                             {"int8", 0, 1.0L / 254},
                                             {"uint8", 0, 1.0L / 255}}};
  for (const DType dtype : kRealFloats) {
    // Each block has its own scale, up to the ends of the dtype's range.
    const std::array<Real, 6> scales = {1, 0, Largest(dtype) / 2, 64 / Largest(dtype), 1e-2, 50};
    Array x = Random(DType::kFloat64, {(5 * 256) + 9});
    for (std::size_t i = 0; i < x.values.size(); ++i) x.values[i] *= scales[i / 256];
    x = Converted(x, dtype, /*saturate=*/true);
    for (const Bound& bound : kBounds) {
      SCOPED_TRACE(absl::StrCat(bound.codec, " ", dtype));
      const Array decoded =
          Call("decompress", Queue(*session_, "compress", {Put(x)}, With(bound.codec)));
      EXPECT_TRUE(AllMatch(decoded, x, [&](Number got, Number value, std::size_t i) {
        const auto rest = std::span(x.values).subspan(i / 256 * 256);
        const Real peak = LargestMagnitude(rest.first(std::min<std::size_t>(256, rest.size())));
        const Real arithmetic =
            bound.of_value == 0 ? 4 * Epsilon(Promote(dtype, DType::kFloat32)) : 0;
        const Real error =
            (bound.of_value * std::abs(value)) + ((bound.of_block + arithmetic) * peak);
        return std::abs(got - value) <= (IsNarrowFloat(dtype) ? 2 * error : error);
      }));
    }
  }
}

TEST_P(Parity, ZfpKeepsItsTolerance) {
  for (const DType dtype : kRealFloats) {
    for (const Shape& shape :
         {Shape{}, Shape{999}, Shape{260, 9}, Shape{500, 3}, Shape{2, 17, 5, 66}}) {
      Array x = Random(dtype, shape);
      // Beside this, zfp has too few bits left for the others.
      x.values[0] = Largest(dtype);
      const Array decoded =
          Call("decompress", Queue(*session_, "compress", {Put(x)}, With("zfp", 0.01)));
      EXPECT_TRUE(Within(0.01, decoded, x)) << absl::StrCat(x.type);
    }
  }
}

TEST_P(Parity, ZfpShrinksASmoothField) {
  Array x = {.type = {.dtype = DType::kFloat64, .shape = {40, 40, 70}}};
  ForEachIndex(x.type.shape, [&](const Shape& i) {
    x.values.emplace_back(std::sin(0.05 * static_cast<double>(i[0] + (2 * i[1]) - i[2])));
  });
  const Values blob = Queue(*session_, "compress", {Put(x)}, With("zfp", 1e-3));
  EXPECT_TRUE(Within(1e-3, Call("decompress", blob), x));
  EXPECT_LT(Ok(Fetch(blob[0])).byte_size(), x.type.byte_size() / 10);
}

Array Thresholded(Array x, Real t) {
  for (Number& value : x.values)
    value = std::abs(value.real()) >= t ? std::copysign(t, value.real()) : 0;
  return x;
}

TEST_P(Parity, ThresholdCodecsSendSigns) {
  for (const std::string_view name : {"threshold", "bitmap"}) {
    for (const DType dtype : kRealFloats) {
      const Real t = Converted(0.7, DType::kFloat64, dtype).real();
      Array x = Random(dtype, {dtype == DType::kFloat32 ? (2 * 32768) + 37 : 101});
      std::ranges::copy(std::array{t, -t, std::numeric_limits<Real>::quiet_NaN()},
                        x.values.end() - 3);
      const Array decoded =
          Call("decompress", Queue(*session_, "compress", {Put(x)}, With(name, 0.7)));
      EXPECT_TRUE(Identical(decoded, Thresholded(x, t))) << absl::StrCat(name, " ", dtype);
    }
  }
}

// A list is smaller than its marks until one value in eight is sent.
TEST_P(Parity, ThresholdListsSparseAndDenseSegmentsAlike) {
  constexpr int kSegment = 32768;
  std::vector<Number> values;
  for (const int sent : {0, 1, 4095, 4096, 4097, kSegment}) {
    for (int i = 0; i < kSegment; ++i)
      values.emplace_back(i * 7919 % kSegment < sent ? 1 - (i % 3 * 2) : 0);
  }
  values.insert(values.end(), {2, 0, -2});
  const Array x = Vector(DType::kFloat32, std::move(values));
  const Array decoded =
      Call("decompress", Queue(*session_, "compress", {Put(x)}, With("threshold", 0.5)));
  EXPECT_TRUE(Identical(decoded, Thresholded(x, 0.5)));
}

TEST_P(Parity, FlexibleThresholdSendsTheLargestShare) {
  const auto decoded = [&](const Array& x, double fraction) {
    return Call("decompress",
                Queue(*session_, "compress", {Put(x)}, With("flexible_threshold", fraction)));
  };
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Array x = Random(dtype, {5000});
    std::vector<Real> magnitudes(x.values.size());
    std::ranges::transform(x.values, magnitudes.begin(), [](Number v) { return std::abs(v); });
    std::ranges::sort(magnitudes, std::greater());
    EXPECT_TRUE(Identical(decoded(x, 0.01), Thresholded(x, magnitudes[49])));
    EXPECT_TRUE(Identical(decoded(x, 1e-9), Thresholded(x, magnitudes[0])));
    EXPECT_TRUE(Identical(decoded(x, 1), Thresholded(x, magnitudes.back())));
  }
  const auto half = [](std::vector<Number> values) {
    return Vector(DType::kFloat16, std::move(values));
  };
  EXPECT_TRUE(Identical(decoded(half({0, 0, -3, 2}), 1), half({0, 0, -2, 2})));
  EXPECT_TRUE(Identical(decoded(half({0, 0, 0}), 0.5), half({0, 0, 0})));
  EXPECT_TRUE(
      Identical(decoded(half({5, 1, 1, 1, 1, 1, 1, 1}), 0.25), half({5, 0, 0, 0, 0, 0, 0, 0})));
}

TEST_P(Parity, ResidualIsInputMinusDecoded) {
  for (const codec::Codec& codec : codec::AllCodecs()) {
    for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
      const Array x = Random(dtype, {20, 31});
      Attributes attributes = With(codec.name);
      attributes.emplace_back("residual", true);
      const Values results = Queue(*session_, "compress", {Put(x, Layout::kPadded)}, attributes);
      Array expected = Call("decompress", {results[0]});
      for (std::size_t i = 0; i < x.values.size(); ++i)
        expected.values[i] = x.values[i] - expected.values[i];
      EXPECT_TRUE(Within(0, Get(results[1]), Converted(expected, dtype))) << codec.name;
    }
  }
}

TEST_P(Parity, BlobsAreTheSameOnEveryDevice) {
  const ValuePtr x = Put(Random(DType::kFloat32, {3000}));
  const Values on_host = Queue(*session_, "to_device", {x}, {{"device", std::string("cpu")}});
  for (const codec::Codec& codec : codec::AllCodecs()) {
    EXPECT_TRUE(Identical(Call("compress", {x}, With(codec.name)),
                          Get(Queue(*session_, "compress", on_host, With(codec.name))[0])))
        << codec.name;
  }
}

TEST_P(Parity, LossyCodecsRefuseWhatTheyCannotHold) {
  const ValuePtr x = Put(Vector(DType::kFloat32, {1, std::numeric_limits<Real>::infinity()}));
  for (const std::string_view name : {"zfp", "float16", "uint8", "flexible_threshold"}) {
    EXPECT_TRUE(Fails(TryCall("compress", {x}, With(name)), absl::StatusCode::kInvalidArgument,
                      "contains Inf"))
        << name;
  }
  EXPECT_TRUE(Fails(TryCall("compress", {x}, With("bitmap", 1e-60)),
                    absl::StatusCode::kInvalidArgument, "is 0 in float32"));
}

// As someone who knows the format would, after changing a blob.
std::string Resealed(std::string blob) {
  const std::uint64_t only_chunk = XXH3_64bits(blob.data() + 16, blob.size() - 16);
  const std::uint64_t checksum = blob[16] < 2 ? only_chunk : XXH3_64bits(&only_chunk, 8);
  std::memcpy(blob.data() + 8, &checksum, sizeof(checksum));
  return blob;
}

TEST_P(Parity, DamagedAndForgedBlobsFailCleanly) {
  Start(/*memory_limit=*/8 * kMiB);
  const auto decompress = [&](const std::string& bytes) {
    const ValuePtr blob =
        session_->Write({.dtype = DType::kUint8, .shape = {std::ssize(bytes)}}, placement_, bytes);
    return Fetch(Queue(*session_, "decompress", {blob})[0]).status();
  };
  const ValuePtr x = Put(Converted(Random(DType::kInt8, {24, 25}), DType::kFloat32));
  for (const codec::Codec& codec : codec::AllCodecs()) {
    SCOPED_TRACE(codec.name);
    const Tensor tensor = Ok(Fetch(Queue(*session_, "compress", {x}, With(codec.name))[0]));
    const std::string blob(reinterpret_cast<const char*>(tensor.host_data()), tensor.byte_size());
    Ok(decompress(Resealed(blob)));

    std::string huge = blob;
    huge[40 + 4] = 1;
    EXPECT_TRUE(Fails(decompress(Resealed(huge)), absl::StatusCode::kInvalidArgument,
                      "claims float32 (4294967320, 25)"));
    for (int round = 0; round < 60; ++round) {
      std::string changed = blob;
      const std::size_t at = random_() % (round % 2 == 0 ? 80 : blob.size());
      changed[at] = static_cast<char>(changed[at] ^ (1 << (random_() % 8)));
      EXPECT_TRUE(Fails(decompress(changed), absl::StatusCode::kInvalidArgument, "blob"));
      EXPECT_TRUE(
          Fails(decompress(blob.substr(0, at)), absl::StatusCode::kInvalidArgument, "blob"));
      const absl::Status forged = decompress(Resealed(changed));
      EXPECT_TRUE(forged.ok() || absl::IsInvalidArgument(forged)) << forged;
    }
  }
}

}  // namespace
}  // namespace tensoryard::test

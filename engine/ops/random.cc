// Element i is made from block i of Philox4x32-10, keyed by the seed, whatever the number of
// threads.

#include <array>
#include <cmath>
#include <numbers>

#include "engine/core/element_cast.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

using RandomBits = std::array<std::uint64_t, 2>;

RandomBits Philox(std::uint64_t key, std::uint64_t counter) {
  std::array<std::uint32_t, 4> x = {static_cast<std::uint32_t>(counter),
                                    static_cast<std::uint32_t>(counter >> 32), 0, 0};
  std::array<std::uint32_t, 2> k = {static_cast<std::uint32_t>(key),
                                    static_cast<std::uint32_t>(key >> 32)};
  for (int round = 0; round < 10; ++round, k[0] += 0x9E3779B9, k[1] += 0xBB67AE85) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * x[2];
    x = {static_cast<std::uint32_t>(second >> 32) ^ x[1] ^ k[0], static_cast<std::uint32_t>(second),
         static_cast<std::uint32_t>(first >> 32) ^ x[3] ^ k[1], static_cast<std::uint32_t>(first)};
  }
  return {(std::uint64_t{x[1]} << 32) | x[0], (std::uint64_t{x[3]} << 32) | x[2]};
}

// In [0, 1), with this many bits.
double Fraction(std::uint64_t bits, int digits) {
  return static_cast<double>(bits >> (64 - digits)) /
         static_cast<double>(std::uint64_t{1} << digits);
}

absl::StatusOr<ResultTypes> RandomRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(RequireIntegers("seeds", operands[0]));
  if (operands[0].rank() != 0) return InvalidArgument("needs one seed, got %v", operands[0]);
  const auto* high = settings.Find<std::int64_t>("high");
  TY_ASSIGN_OR_RETURN(const DType dtype,
                      settings.DTypeOr(high != nullptr ? DType::kInt64 : DType::kFloat64));
  const TensorType type = {dtype, AsShape(settings.Get<IntList>("shape"))};
  if (high == nullptr)
    return IsRealFloat(dtype) ? absl::StatusOr<ResultTypes>(ResultTypes{type})
                              : TypeError("needs a real float, got %v", dtype);
  TY_RETURN_IF_ERROR(RequireIntegers("the results", {.dtype = dtype}));
  const auto low = settings.Get<std::int64_t>("low");
  const auto fits = [&](std::int64_t value) {
    return VisitDType(dtype, [&]<typename T>(T) {
      return Cast<std::int64_t>(Cast<T>(value, /*saturate=*/true)) == value;
    });
  };
  if (low >= *high || !fits(low) || !fits(*high - 1))
    return InvalidArgument("[%d, %d) is no range of %v", low, *high, dtype);
  return ResultTypes{type};
}

template <typename Draw>
absl::StatusOr<Tensors> Generate(const OpCall& call, Draw draw) {
  const auto seed =
      LoadAs<std::uint64_t>(call.operands[0].dtype(), call.operands[0].host_data(), 0);
  TY_ASSIGN_OR_RETURN(Tensor result, call.executor.Allocate(call.result_type()));
  TY_RETURN_IF_ERROR(
      ForEachItem(call.executor, result.element_count(), 20,
                  [&, dtype = result.dtype(), to = result.host_data()](std::int64_t i) {
                    StoreAs(dtype, to, i, draw(Philox(seed, i)));
                  }));
  return Tensors{std::move(result)};
}

absl::StatusOr<Tensors> RunUniform(const OpCall& call) {
  // No more bits than the dtype holds, or a value could round up to 1.
  constexpr std::array kDigits = {4, 3, 11, 8, 24, 53};
  const int digits =
      kDigits[static_cast<int>(call.result_type().dtype) - static_cast<int>(DType::kFloat8E4M3)];
  return Generate(call, [digits](RandomBits bits) { return Fraction(bits[0], digits); });
}

absl::StatusOr<Tensors> RunNormal(const OpCall& call) {
  return Generate(call, [](RandomBits bits) {
    return std::sqrt(-2 * std::log(1 - Fraction(bits[0], 53))) *
           std::cos(2 * std::numbers::pi * Fraction(bits[1], 53));
  });
}

absl::StatusOr<Tensors> RunIntegers(const OpCall& call) {
  const auto low = static_cast<std::uint64_t>(call.settings.Get<std::int64_t>("low"));
  const __uint128_t range =
      static_cast<std::uint64_t>(call.settings.Get<std::int64_t>("high")) - low;
  // The top of the range times 128 bits, whose bias is below 2^-64.
  return Generate(call, [=](RandomBits bits) {
    return static_cast<std::int64_t>(
        low + static_cast<std::uint64_t>(((range * bits[0]) + ((range * bits[1]) >> 64)) >> 64));
  });
}

Terms Permutation(Composer& c, const Terms& seed, const Settings& settings) {
  const Attributes keys = {{"shape", IntList{settings.Get<std::int64_t>("count")}},
                           {"low", -Composer::kEnd},
                           {"high", Composer::kEnd}};
  return {c("argsort", {c("random_integers", seed, keys)})};
}

double CostOfDrawing(OperandTypes /*operands*/) { return 30; }

}  // namespace

std::vector<Op> RandomOps() {
  const auto drawing = [](const char* name, const char* summary, decltype(Op::run) run,
                          std::vector<AttributeSpec> attributes = {}) {
    attributes.insert(
        attributes.begin(),
        {Required("shape", AttributeType::kIntList, "The result's shape."), DTypeAttribute()});
    return Op{.info = {name, summary, {"seed"}, attributes},
              .rule = RandomRule,
              .run = run,
              .cost_per_element = CostOfDrawing,
              .runs_on_host = true};
  };
  return {
      drawing("random_uniform", "Uniform on [0, 1).", RunUniform),
      drawing("random_normal", "Standard normal.", RunNormal),
      drawing("random_integers", "Uniform on [low, high).", RunIntegers,
              {Defaulted("low", std::int64_t{0}, "The least."),
               Required("high", AttributeType::kInt, "One above the most.")}),
      {.info = {"random_permutation",
                "The indices below count, shuffled.",
                {"seed"},
                {Required("count", AttributeType::kInt, "How many.")}},
       .compose = Permutation,
       .uses_host_ops = true},
  };
}

}  // namespace tensoryard

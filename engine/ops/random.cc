// Random numbers, which depend on the seed and on nothing else.

#include "engine/core/element_cast.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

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

template <Distribution kDistribution>
absl::StatusOr<Tensors> RunRandom(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const auto seed, call.executor.Read<std::uint64_t>(call.operands[0]));
  TY_ASSIGN_OR_RETURN(const Tensor result, call.executor.Allocate(call.result_type()));
  if (result.element_count() == 0) return Tensors{result};
  RandomArgs args = {.distribution = kDistribution,
                     .seed = seed,
                     .dtype = result.dtype(),
                     .count = result.element_count()};
  TY_ASSIGN_OR_RETURN(args.out, call.executor.Data(result));
  if (kDistribution == Distribution::kIntegers) {
    args.low = call.settings.Get<std::int64_t>("low");
    args.high = call.settings.Get<std::int64_t>("high");
  }
  TY_RETURN_IF_ERROR(call.executor.stream().Random(args));
  return Tensors{result};
}

Terms Permutation(Composer& c, const Terms& seed, const Settings& settings) {
  const Attributes keys = {{"shape", IntList{settings.Get<std::int64_t>("count")}},
                           {"low", -Composer::kEnd},
                           {"high", Composer::kEnd}};
  return {c("argsort", {c("random_integers", seed, keys)})};
}

double CostOfDrawing(OperandTypes /*operands*/) { return 8; }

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
              .family = "fill"};
  };
  return {
      drawing("random_uniform", "Uniform on [0, 1).", RunRandom<Distribution::kUniform>),
      drawing("random_normal", "Standard normal.", RunRandom<Distribution::kNormal>),
      drawing("random_integers", "Uniform on [low, high).", RunRandom<Distribution::kIntegers>,
              {Defaulted("low", std::int64_t{0}, "The least."),
               Required("high", AttributeType::kInt, "One above the most.")}),
      {.info = {"random_permutation",
                "The indices below count, shuffled.",
                {"seed"},
                {Required("count", AttributeType::kInt, "How many.")}},
       .compose = Permutation},
  };
}

}  // namespace tensoryard

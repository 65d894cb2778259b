// Every op in the registry, on the GPU beside the host. A new op is covered without a line here,
// unless it has a required attribute of a new name, or an operand that cannot be just any tensor.

#include <map>

#include "engine/ops/composer.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

Attributes RequiredAttributes(const OpInfo& info) {
  const std::map<std::string, AttributeValue> samples = {{"a_axes", IntList{0}},
                                                         {"axes", IntList{0}},
                                                         {"b_axes", IntList{0}},
                                                         {"count", std::int64_t{5}},
                                                         {"destination", IntList{-1}},
                                                         {"device", std::string("cuda")},
                                                         {"dtype", std::string("complex128")},
                                                         {"high", std::int64_t{9}},
                                                         {"k", std::int64_t{2}},
                                                         {"n", std::int64_t{3}},
                                                         {"repetitions", IntList{2}},
                                                         {"rows", std::int64_t{3}},
                                                         {"shape", IntList{7, 7}},
                                                         {"shifts", IntList{2}},
                                                         {"source", IntList{0}},
                                                         {"starts", IntList{1}},
                                                         {"steps", IntList{2}},
                                                         {"stops", IntList{6}}};
  Attributes attributes;
  for (const AttributeSpec& spec : info.attributes) {
    if (spec.required) attributes.emplace_back(spec.name, samples.at(spec.name));
  }
  return attributes;
}

// Singular vectors have no set sign, and move with the gaps between their values.
testing::AssertionResult Agree(std::string_view name, Array actual, Array expected) {
  const bool are_vectors = name == "u" || name == "vh";
  if (are_vectors) {
    for (Array* array : {&actual, &expected})
      *array = Mapped(*array, [](Number value) { return Number(std::abs(value)); });
  }
  Real largest = 0;
  for (const Number value : expected.values) {
    if (std::isfinite(std::abs(value))) largest = std::max(largest, std::abs(value));
  }
  const DType dtype = expected.type.dtype;
  const Real roundings = are_vectors ? 1000 : IsNarrowFloat(dtype) ? 1 : 32;
  return AllMatch(actual, expected, [&](Number a, Number b, std::size_t) {
    const bool both_nan = std::isnan(a.real() + a.imag()) && std::isnan(b.real() + b.imag());
    return both_nan || a == b || std::abs(a - b) <= roundings * Epsilon(dtype) * largest;
  });
}

class Registry : public Rig {
 protected:
  Array Sample(std::string_view op, const std::string& name, DType dtype, const Shape& shape) {
    if (name.starts_with("indices") || name.starts_with("counts"))
      return Vector(DType::kInt64, {3, 0, 6, 3, 1, 5, 2});
    if (name == "pointers") return Vector(DType::kInt32, {0, 3, 3, 7});
    if (name == "seed") return Random(DType::kInt64, {});
    if (name == "packed") return Random(dtype, {28});
    if (name == "rtol?") return Reshaped(Vector(DType::kFloat64, {0.05}), {});
    if (name == "a?") return Random(dtype, {7, 7});
    // Well conditioned, and with residuals that are more than rounding.
    if ((op == "lstsq" || op == "pinv") && name == "a") return Random(dtype, {7, 2});
    if (op == "cross") return Random(dtype, {2, 3});
    if (op == "squeeze") return Random(dtype, {1, 7});
    if (op == "cholesky") return Reshaped(Vector(dtype, {4, 1, 1, 3}), {2, 2});
    for (const char* scalar : {"start", "step", "stop", "value", "spacing"}) {
      if (name == scalar) return Random(dtype, {});
    }
    return Random(dtype, shape);
  }

  ValuePtr Operand(std::string_view op, const std::string& name, DType dtype, const Shape& shape,
                   Layout layout) {
    const ValuePtr value = Put(Sample(op, name, dtype, shape), layout);
    return name == "blob" ? Put(Call("compress", {value})) : value;
  }

  static bool UsesHost(const Op& op, const Values& operands) {
    std::vector<TensorType> types;
    for (const ValuePtr& value : operands) types.push_back(value->get()->type());
    Composer composer;
    composer
        .Types(op, types, Ok(Settings::Bind(op.info.attributes, RequiredAttributes(op.info))), 1)
        .IgnoreError();
    return composer.used_host();
  }

  // Returns whether the op takes these operands.
  bool Compare(const OpInfo& info, const Values& on_gpu) {
    const Attributes attributes = RequiredAttributes(info);
    Values on_host;
    for (const ValuePtr& value : on_gpu)
      on_host.push_back(std::make_shared<Value>(value->get()->PlacedOn(Placement::kHost)));
    const Values expected = Queue(*session_, info.name, on_host, attributes);
    const auto actual = TryCall(info.name, on_gpu, attributes);
    EXPECT_EQ(actual.status(), Fetch(expected[0]).status());
    if (!actual.ok()) return false;
    const ResultNames names =
        Ok(BoundOp::Create(info.name, attributes, on_gpu.size())).result_names();
    for (std::size_t i = 0; i < names.size(); ++i)
      EXPECT_TRUE(Agree(names[i], (*actual)[i], Get(expected[i]))) << names[i];
    return true;
  }
};

TEST_P(Registry, EveryOpGivesWhatItDoesOnTheHost) {
  const std::vector<std::array<Shape, 2>> shapes = {{Shape{7}, Shape{7}},
                                                    {Shape{7, 7}, Shape{7}},
                                                    {Shape{7, 7}, Shape{7, 7}},
                                                    {Shape{0, 7}, Shape{7}}};
  for (const Op& op : AllOps()) {
    int taken = 0;
    bool uses_host = false;
    for (const DType dtype : kAllDTypes) {
      for (const auto& [first, later] : shapes) {
        const Layout layout = kAllLayouts[random_() % kAllLayouts.size()];
        SCOPED_TRACE(absl::StrCat(op.info.name, " of ", dtype, FormatShape(first), " in ", layout));
        Values operands;
        for (const std::string& name : op.info.operands)
          operands.push_back(
              Operand(op.info.name, name, dtype, operands.empty() ? first : later, layout));
        taken += Compare(op.info, operands) ? 1 : 0;
        uses_host = uses_host || (op.compose != nullptr && UsesHost(op, operands));
      }
    }
    EXPECT_TRUE(op.uses_host_ops || !uses_host)
        << op.info.name << " should say that it uses the host";
    EXPECT_GT(taken, 0) << op.info.name << " took none of the sample operands";
  }
}

INSTANTIATE_TEST_SUITE_P(On, Registry, testing::Values("simulated_cuda", "cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test

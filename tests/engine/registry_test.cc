// Every op in the registry, on the GPU beside the host. A new op is covered without a line here,
// unless it has a required attribute of a new name.

#include <map>

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

Attributes RequiredAttributes(const OpInfo& info) {
  const std::map<std::string, AttributeValue> samples = {{"device", std::string("cuda")},
                                                         {"dtype", std::string("complex128")},
                                                         {"k", std::int64_t{2}},
                                                         {"shape", IntList{7, 7}},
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
  for (const Number value : expected.values) largest = std::max(largest, std::abs(value));
  const DType dtype = expected.type.dtype;
  const Real roundings = are_vectors ? 1000 : IsNarrowFloat(dtype) ? 1 : 32;
  return Within(roundings * Epsilon(dtype) * largest, actual, expected);
}

class Registry : public Rig {
 protected:
  ValuePtr Operand(const std::string& name, DType dtype, const Shape& shape, Layout layout) {
    const ValuePtr value = Put(Random(dtype, shape), layout);
    return name == "blob" ? Put(Call("compress", {value})) : value;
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
    for (const DType dtype : kAllDTypes) {
      for (const auto& [first, later] : shapes) {
        const Layout layout = kAllLayouts[random_() % kAllLayouts.size()];
        SCOPED_TRACE(absl::StrCat(op.info.name, " of ", dtype, FormatShape(first), " in ", layout));
        Values operands;
        for (const std::string& name : op.info.operands)
          operands.push_back(Operand(name, dtype, operands.empty() ? first : later, layout));
        taken += Compare(op.info, operands) ? 1 : 0;
      }
    }
    EXPECT_GT(taken, 0) << op.info.name << " took none of the sample operands";
  }
}

INSTANTIATE_TEST_SUITE_P(On, Registry, testing::Values("simulated_cuda", "cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test

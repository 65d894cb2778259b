// Expressions large enough that a GPU compiles them.

#include <cstring>

#include "engine/backend/scalar_rules.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

Values PlacedOnHost(Values values) {
  for (ValuePtr& value : values)
    value = std::make_shared<Value>(value->get()->PlacedOn(Placement::kHost));
  return values;
}

bool HaveTheSameBytes(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && std::memcmp(a.host_data(), b.host_data(), a.byte_size()) == 0;
}

// The first run on a GPU is interpreted, and has its kernels compiled for the second.
class Compiled : public Rig {
 protected:
  using Program = std::function<ValuePtr(const Values&)>;

  void ExpectTheHostsBits(const Program& program, const Values& operands) {
    const Tensor expected = Ok(Fetch(program(PlacedOnHost(operands))));
    for (const Tensor& actual : BothRuns(program, operands))
      EXPECT_TRUE(HaveTheSameBytes(actual, expected)) << absl::StrCat(actual.type());
  }

  std::array<Tensor, 2> BothRuns(const Program& program, const Values& operands) {
    const std::int64_t before = Ok(engine_->accelerator()->FinishCompiling());
    const Tensor first = Ok(Fetch(program(operands)));
    EXPECT_GT(Ok(engine_->accelerator()->FinishCompiling()), before);
    return {first, Ok(Fetch(program(operands)))};
  }

  ValuePtr Step(std::string_view op, Values operands, Attributes attributes = {}) {
    return Hold(*session_, op, std::move(operands), std::move(attributes))[0];
  }

  ValuePtr Started(ValuePtr result) {
    session_->Pump();
    return result;
  }
};

TEST_P(Compiled, AChainHasTheHostsBits) {
  const auto chain = [&](const Values& operands) {
    const auto& [x, y] = std::tie(operands[0], operands[1]);
    ValuePtr result = Step("subtract", {Step("add", {Step("multiply", {x, y}), x}), y});
    return Started(std::move(result));
  };
  // Packs with a tail, a row and a column to broadcast, misaligned rows, and rows of odd length.
  const std::vector<std::tuple<DType, Shape, Layout, DType, Shape>> cases = {
      {DType::kFloat16, {262'147}, Layout::kDense, DType::kFloat16, {}},
      {DType::kFloat32, {514, 512}, Layout::kPadded, DType::kInt8, {512}},
      {DType::kInt16, {516, 510}, Layout::kDense, DType::kFloat64, {516, 1}},
      {DType::kUint8, {301, 293, 3}, Layout::kDense, DType::kUint8, {301, 1, 3}},
      {DType::kComplex64, {515, 511}, Layout::kReversed, DType::kBool, {511}}};
  for (const auto& [dtype, shape, layout, other_dtype, other_shape] : cases) {
    ExpectTheHostsBits(chain,
                       {Put(Random(dtype, shape), layout), Put(Random(other_dtype, other_shape))});
  }
}

TEST_P(Compiled, AConversionHasTheHostsBits) {
  ExpectTheHostsBits(
      [&](const Values& x) { return Started(Step("convert", x, To(DType::kBFloat16))); },
      {Put(Random(DType::kFloat64, {262'149}))});
}

TEST_P(Compiled, AnAssignmentHasTheHostsBits) {
  const auto assign = [&](const Values& operands) {
    const Attributes slice = {
        {"starts", IntList{1, 2}}, {"steps", IntList{1, 2}}, {"stops", IntList{513, 1030}}};
    ValuePtr result = Step("assign_slice", {operands[0], Step("abs", {operands[1]})}, slice);
    return Started(std::move(result));
  };
  ExpectTheHostsBits(assign, {Put(Random(DType::kFloat32, {514, 1031})),
                              Put(Random(DType::kFloat32, {512, 514}))});
}

TEST_P(Compiled, ReductionsHaveTheBitsOfStoredOnes) {
  for (const auto& [shape, axis, layout] :
       {std::tuple<Shape, int, Layout>{{33, 8000}, 1, Layout::kPadded},
        {{7001, 39}, 0, Layout::kReversed},
        {{90'001, 3}, 1, Layout::kDense}}) {
    const auto sum = [&](const Values& x) {
      ValuePtr result = Step("sum", {Step("abs", x)}, {{"axes", IntList{axis}}});
      return Started(std::move(result));
    };
    const auto [stored, compiled] = BothRuns(sum, {Put(Random(DType::kFloat64, shape), layout)});
    EXPECT_TRUE(HaveTheSameBytes(compiled, stored)) << FormatShape(shape);
  }
}

TEST_P(Compiled, FunctionsHaveTheInterpretersBits) {
  // The simulation compiles far more slowly than NVRTC does.
  const std::size_t step = GetParam() == "cuda" ? 1 : 22;
  for (std::size_t i = 0; i < AllScalarFunctions().size(); i += step) {
    const ScalarInfo& info = AllScalarFunctions()[i];
    const std::string_view name = info.name;
    // `real` and `conj` need no kernel for a real operand.
    const DType dtype = name == "real" || name == "conj" ? DType::kComplex64
                        : !info.has(kTakesReals)         ? DType::kInt16
                        : i % 2 == 0                     ? DType::kFloat32
                                                         : DType::kFloat64;
    Values operands;
    for (int operand = 0; operand < info.arity; ++operand)
      operands.push_back(Put(Random(info.arity - operand == 3 ? DType::kBool : dtype, {64})));
    operands[0] =
        Queue(*session_, "broadcast_to", {operands[0]}, {{"shape", IntList{4096, 64}}})[0];
    SCOPED_TRACE(info.name);
    const auto [interpreted, compiled] =
        BothRuns([&](const Values& x) { return Started(Step(info.name, x)); }, operands);
    EXPECT_TRUE(HaveTheSameBytes(compiled, interpreted));
  }
}

INSTANTIATE_TEST_SUITE_P(On, Compiled, testing::Values("simulated_cuda", "cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test

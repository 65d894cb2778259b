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

TEST_P(Gpu, ACompiledChainHasTheHostsBits) {
  const auto chain = [&](const Values& operands) {
    const auto step = [&](std::string_view op, Values of) {
      return Queue(*session_, op, std::move(of))[0];
    };
    const auto& [x, y] = std::tie(operands[0], operands[1]);
    return step("subtract", {step("add", {step("multiply", {x, y}), x}), y});
  };
  // Packs with a tail, a row and a column to broadcast, misaligned rows, and rows of odd length.
  const std::vector<std::tuple<DType, Shape, Layout, DType, Shape>> cases = {
      {DType::kFloat16, {262'147}, Layout::kDense, DType::kFloat16, {}},
      {DType::kFloat32, {514, 512}, Layout::kPadded, DType::kInt8, {512}},
      {DType::kInt16, {514, 510}, Layout::kDense, DType::kFloat64, {514, 1}},
      {DType::kComplex64, {515, 511}, Layout::kReversed, DType::kBool, {511}}};
  for (const auto& [dtype, shape, layout, other_dtype, other_shape] : cases) {
    const Values operands = {Put(Random(dtype, shape), layout),
                             Put(Random(other_dtype, other_shape))};
    const ValuePtr compiled = chain(operands);
    const ValuePtr expected = chain(PlacedOnHost(operands));
    EXPECT_TRUE(HaveTheSameBytes(Ok(Fetch(compiled)), Ok(Fetch(expected)))) << Name(dtype);
  }
}

TEST_P(Gpu, ACompiledConversionHasTheHostsBits) {
  const Values x = {Put(Random(DType::kFloat64, {262'149}))};
  EXPECT_TRUE(HaveTheSameBytes(
      Ok(Fetch(Queue(*session_, "convert", x, To(DType::kBFloat16))[0])),
      Ok(Fetch(Queue(*session_, "convert", PlacedOnHost(x), To(DType::kBFloat16))[0]))));
}

TEST_P(Gpu, CompiledFunctionsHaveTheInterpretersBits) {
  // The simulation compiles far more slowly than NVRTC does.
  const std::size_t step = GetParam() == "cuda" ? 1 : 22;
  for (std::size_t i = 0; i < AllScalarFunctions().size(); i += step) {
    const ScalarInfo& info = AllScalarFunctions()[i];
    const DType dtype = !info.has(kTakesReals) ? DType::kInt16
                        : i % 2 == 0           ? DType::kFloat32
                                               : DType::kFloat64;
    Values row;
    for (int operand = 0; operand < info.arity; ++operand)
      row.push_back(Put(Random(info.arity - operand == 3 ? DType::kBool : dtype, {64})));
    Values rows = row;
    const Attributes wide = {{"shape", IntList{4096, 64}}};
    rows[0] = Queue(*session_, "broadcast_to", {row[0]}, wide)[0];
    const Tensor interpreted = Ok(Fetch(Queue(*session_, info.name, row)[0]));
    const Tensor compiled = Ok(Fetch(Queue(*session_, info.name, rows)[0]));
    EXPECT_TRUE(HaveTheSameBytes(compiled.View({64}, {1}, 4095 * 64), interpreted)) << info.name;
  }
}

}  // namespace
}  // namespace tensoryard::test

// Fusion and reductions, at sizes that take many blocks and several threads.

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

TEST_P(Parity, AFusedChainHasTheBitsOfItsSteps) {
  for (const DType dtype : {DType::kInt16, DType::kBFloat16, DType::kFloat32, DType::kComplex128}) {
    const ValuePtr x = Put(Random(dtype, {130, 131}), Layout::kPadded);
    const ValuePtr y = Put(Random(dtype, {131}));
    const auto chain = [&](const auto& step) {
      return step("subtract", {step("square", {step("add", {step("multiply", {x, y}), x})}), y});
    };
    const Array stepwise = Get(chain(
        [&](std::string_view op, const Values& operands) { return Put(Call(op, operands)); }));
    // Nothing runs before Get, and by then only the steps hold the values between them.
    const ValuePtr fused = chain([&](std::string_view op, Values operands) {
      return Queue(*session_, op, std::move(operands))[0];
    });
    EXPECT_TRUE(Within(0, Get(fused), stepwise)) << Name(dtype);
  }
}

TEST_P(Parity, SumsOverEachAxisAreExactOnIntegers) {
  for (const Shape& shape : {Shape{3, 9001, 2}, Shape{700, 1, 33}, Shape{2, 40, 1500}}) {
    const Array x = Random(DType::kInt16, shape);
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      Array expected = {.type = {.dtype = DType::kInt64, .shape = shape}};
      expected.type.shape.erase(expected.type.shape.begin() + axis);
      expected.values.resize(expected.type.element_count());
      const std::int64_t inner = RowMajorStrides(shape)[axis];
      for (std::int64_t i = 0; i < std::ssize(x.values); ++i) {
        expected.values[(i / (inner * shape[axis]) * inner) + (i % inner)] += x.values[i];
      }
      for (const Layout layout : {Layout::kDense, Layout::kColumnMajor}) {
        EXPECT_TRUE(Within(0, Call("sum", {Put(x, layout)}, {{"axes", IntList{axis}}}), expected));
      }
    }
  }
}

TEST_P(Parity, ReductionsOfFloatsTakeEveryTermOnce) {
  for (const Shape& shape : {Shape{2, 17500, 1}, Shape{3, 36, 1}, Shape{2, 1031, 8}}) {
    const Array whole = Random(DType::kInt8, shape);
    const Attributes middle = {{"axes", IntList{1}}};
    for (const char* op : {"sum", "max", "min"}) {
      for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
        EXPECT_TRUE(Within(0, Call(op, {Put(Converted(whole, dtype))}, middle),
                           Converted(Call(op, {Put(whole)}, middle), dtype)))
            << op;
      }
    }
  }
}

}  // namespace
}  // namespace tensoryard::test

#include "engine/memory/gather.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

Array Joined(const std::vector<Array>& parts, int axis, DType dtype) {
  Array result = {.type = {.dtype = dtype, .shape = parts[0].type.shape}};
  result.type.shape[axis] = 0;
  for (const Array& part : parts) result.type.shape[axis] += part.type.shape[axis];
  ForEachIndex(result.type.shape, [&](Shape index) {
    const Array* part = parts.data();
    for (; index[axis] >= part->type.shape[axis]; ++part) index[axis] -= part->type.shape[axis];
    result.values.push_back(Converted(At(*part, index), part->type.dtype, dtype));
  });
  return result;
}

TEST_P(Parity, ConcatenatesAlongAnyAxisInAnyLayout) {
  for (const DType dtype :
       {DType::kUint8, DType::kBFloat16, DType::kFloat32, DType::kInt64, DType::kComplex128}) {
    for (const Shape& shape :
         {Shape{9}, Shape{1, 6}, Shape{70, 37}, Shape{300, 2}, Shape{4, 18, 32}, Shape{0, 3}}) {
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        SCOPED_TRACE(absl::StrCat(dtype, FormatShape(shape), " along ", axis));
        std::vector<Array> parts;
        Values operands;
        for (const Layout layout : kAllLayouts) {
          for (const std::int64_t extent : {shape[axis], std::int64_t{0}, std::int64_t{1}}) {
            Shape own = shape;
            own[axis] = extent;
            operands.push_back(Put(parts.emplace_back(Random(dtype, own)), layout));
          }
        }
        EXPECT_TRUE(Identical(Call("concat", operands, {{"axis", axis - std::ssize(shape)}}),
                              Joined(parts, axis, dtype)));
      }
    }
  }
}

TEST_P(Parity, ConcatPromotes) {
  const std::vector<Array> parts = {Random(DType::kInt16, {4, 3}), Random(DType::kFloat16, {4, 2})};
  EXPECT_TRUE(Identical(Call("concat", {Put(parts[0]), Put(parts[1], Layout::kColumnMajor)},
                             {{"axis", std::int64_t{1}}}),
                        Joined(parts, 1, DType::kFloat32)));
}

TEST_P(Parity, ConcatenatesRowsLargerThanTheCache) {
  const std::vector<Array> parts = {Random(DType::kComplex128, {513, 1}),
                                    Random(DType::kComplex128, {513, 1025})};
  EXPECT_TRUE(Identical(Call("concat", {Put(parts[0]), Put(parts[1])}, {{"axis", std::int64_t{1}}}),
                        Joined(parts, 1, DType::kComplex128)));
}

TEST_P(Parity, ViewsComposeAndReshapeCopiesThem) {
  const Array input = Random(DType::kInt32, {5, 6, 7});
  // input[::-2, 4, 1:-1].T, repeated twice.
  ValuePtr view = Queue(*session_, "slice", {Put(input)},
                        {{"starts", IntList{-1, 4, 1}},
                         {"stops", IntList{-99, 0, -1}},
                         {"steps", IntList{-2, 0, 1}}})[0];
  view = Queue(*session_, "permute_dims", {view})[0];
  view = Queue(*session_, "broadcast_to", {view}, {{"shape", IntList{2, 5, 3}}})[0];
  std::vector<Number> expected;
  ForEachIndex({2, 5, 3}, [&](const Shape& i) {
    expected.push_back(At(input, {4 - (2 * i[2]), 4, 1 + i[1]}));
  });
  EXPECT_TRUE(Identical(Call("reshape", {view}, {{"shape", IntList{-1}}}),
                        Vector(DType::kInt32, expected)));
}

TEST_P(Parity, GathersAnyRangeOfAView) {
  const Array input = Random(DType::kFloat64, {3, 4, 5});
  const StreamLease host = Ok(engine_->host().LeaseStream(tenant_->account));
  for (const Layout layout : kAllLayouts) {
    const Tensor tensor = Ok(Fetch(Put(input, layout)));
    for (std::int64_t first = 0; first < 60; first += 7) {
      for (std::int64_t count = 1; first + count <= 60; ++count) {
        std::vector<double> range(count);
        Ok(Gather(tensor, first, count, reinterpret_cast<std::byte*>(range.data()), *host));
        ASSERT_TRUE(std::equal(range.begin(), range.end(), input.values.begin() + first,
                               [](double a, Number b) { return a == b.real(); }));
      }
    }
  }
}

}  // namespace
}  // namespace tensoryard::test

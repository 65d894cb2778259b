// Every op in the registry, on the GPU beside the host. A new op is covered without a line here,
// unless it has a required attribute of a new name, or an operand that cannot be just any tensor.

#include <map>

#include "tests/support/beside_host.h"

namespace tensoryard::test {
namespace {

Attributes RequiredAttributes(const OpInfo& info) {
  const std::map<std::string, AttributeValue> samples = {{"a_axes", IntList{0}},
                                                         {"axes", IntList{0}},
                                                         {"b_axes", IntList{0}},
                                                         {"columns", std::int64_t{7}},
                                                         {"count", std::int64_t{5}},
                                                         {"destination", IntList{-1}},
                                                         {"device", std::string("cuda")},
                                                         {"dtype", std::string("complex128")},
                                                         {"high", std::int64_t{9}},
                                                         {"k", std::int64_t{2}},
                                                         {"kth", IntList{2}},
                                                         {"length", std::int64_t{9}},
                                                         {"n", std::int64_t{3}},
                                                         {"repetitions", IntList{2}},
                                                         {"rows", std::int64_t{3}},
                                                         {"shape", IntList{7, 7}},
                                                         {"shifts", IntList{2}},
                                                         {"source", IntList{0}},
                                                         {"starts", IntList{1}},
                                                         {"steps", IntList{2}},
                                                         {"stops", IntList{6}},
                                                         {"strides", IntList{1, 7}}};
  Attributes attributes;
  for (const AttributeSpec& spec : info.attributes) {
    if (spec.required) attributes.emplace_back(spec.name, samples.at(spec.name));
  }
  return attributes;
}

// Two right results of these ops differ by a rounding times the matrix's condition.
bool IsSensitiveToConditioning(std::string_view op) {
  return op == "inv" || op == "solve" || op == "det" || op == "slogdet" || op.starts_with("eig");
}

class Registry : public BesideHost {
 protected:
  // A 7 by 7 matrix that is far from singular, and whose eigenvalues lie apart.
  Array WellConditioned(DType dtype) {
    Array a = Random(dtype, {7, 7});
    constexpr std::array<Real, 7> kDiagonal = {8, 12, 16, 20, 24, 28, 32};
    for (int i = 0; i < 49; ++i) {
      const int row = i / 7;
      const int column = i % 7;
      if (dtype == DType::kBool) {
        a.values[i] = std::abs(row - column) == 1 || i == 0 ? 1 : 0;
      } else {
        a.values[i] = row == column ? kDiagonal[row] : static_cast<Real>(random_() % 2);
      }
    }
    return a;
  }

  Array Sample(std::string_view op, const std::string& name, DType dtype, const Shape& shape) {
    if (op.ends_with("_at") && name == "indices...")
      return Reshaped(Vector(DType::kInt64, {3}), {});
    if (name.starts_with("indices") || name.starts_with("counts"))
      return Vector(DType::kInt64, {3, 0, 6, 3, 1, 5, 2});
    // On an empty axis only one of these is wrong, so both devices name the same one.
    if (op.starts_with("segment_") && name == "pointers") return Vector(DType::kInt32, {0, 0, 6});
    if (name == "pointers") return Vector(DType::kInt32, {0, 3, 3, 7});
    if (name == "mask" && shape.size() == 1) return Vector(DType::kBool, {1, 0, 1, 1, 0, 0, 1});
    if (name == "mask") return Random(DType::kBool, shape);
    if (op == "place" && name == "values") return Random(dtype, {shape.size() == 1 ? 4 : 1});
    if (name == "edges") return Vector(DType::kFloat32, {-20, -1, 0, 0.5, 1, 30});
    if (name == "seed") return Random(DType::kInt64, {});
    if (name == "packed") return Random(dtype, {28});
    if (name == "rtol?") return Reshaped(Vector(DType::kFloat64, {0.05}), {});
    if (name == "a?") return Random(dtype, {7, 7});
    if (op == "pinv" && name == "a") return Random(dtype, {7, 2});
    if (op == "lstsq") {
      // The last equation is 0 = 1, so that the residuals are more than rounding even for bools.
      // The first has only ones, so that the solution is more than rounding too.
      Array side = Random(dtype, name == "a" ? Shape{7, 2} : shape);
      std::fill_n(side.values.begin(), std::ssize(side.values) / 7, 1);
      std::fill(side.values.end() - (std::ssize(side.values) / 7), side.values.end(),
                name == "a" ? 0 : 1);
      return side;
    }
    if (op == "csr_gemv" && name == "y?") return Random(dtype, {3});
    if (op == "cross") return Random(dtype, {2, 3});
    if (op == "squeeze") return Random(dtype, {1, 7});
    if (op == "cholesky") return Reshaped(Vector(dtype, {4, 1, 1, 3}), {2, 2});
    for (const char* scalar : {"start", "step", "stop", "value", "spacing"}) {
      if (name == scalar) return Random(dtype, {});
    }
    if (shape == Shape{7, 7} && IsSensitiveToConditioning(op)) return WellConditioned(dtype);
    Array sample = Random(dtype, shape);
    // Random bools often have a singular value twice, whose vectors are then not unique.
    if (op == "svd" && dtype == DType::kBool && shape == Shape{7, 7}) {
      for (std::size_t i = 0; i < sample.values.size(); ++i)
        sample.values[i] = i % 7 <= i / 7 ? 1 : 0;
    }
    if (op == "csr_truncated_svd" && dtype == DType::kBool) std::ranges::fill(sample.values, 1);
    return sample;
  }

  ValuePtr Operand(std::string_view op, const std::string& name, DType dtype, const Shape& shape,
                   Layout layout) {
    if (name == "blocks") return Put(Call("quantize", {Put(Random(DType::kFloat32, {5, 7}))}));
    if (name == "bytes") {
      Values parts;
      for (const char* part : {"values", "indices", "pointers"})
        parts.push_back(Put(Call("convert", {Put(Sample(op, part, DType::kInt32, {7}))},
                                 {{"dtype", std::string(parts.empty() ? "float64" : "int32")}})));
      return Put(Call("csr_pack", parts, {{"columns", std::int64_t{7}}}), layout);
    }
    const ValuePtr value = Put(Sample(op, name, dtype, shape), layout);
    return name == "blob" ? Put(Call("compress", {value})) : value;
  }

  void CompareOnSamples(const Op& op) {
    const std::vector<std::array<Shape, 2>> shapes = {{Shape{7}, Shape{7}},
                                                      {Shape{7, 7}, Shape{7}},
                                                      {Shape{7, 7}, Shape{7, 7}},
                                                      {Shape{0, 7}, Shape{7}}};
    int taken = 0;
    for (const DType dtype : kAllDTypes) {
      for (const auto& [first, later] : shapes) {
        const Layout layout = kAllLayouts[random_() % kAllLayouts.size()];
        SCOPED_TRACE(absl::StrCat(op.info.name, " of ", dtype, FormatShape(first), " in ", layout));
        Values operands;
        for (const std::string& name : op.info.operands)
          operands.push_back(
              Operand(op.info.name, name, dtype, operands.empty() ? first : later, layout));
        taken += Compare(op.info.name, operands, RequiredAttributes(op.info)) ? 1 : 0;
      }
    }
    EXPECT_GT(taken, 0) << op.info.name << " took none of the sample operands";
  }
};

// These have a test of their own, and so their own random samples.
bool NeedsSparseWidth(const Op& op) {
  return op.info.name.starts_with("csr_") && !RequiredAttributes(op.info).empty();
}

TEST_P(Registry, EveryOpGivesWhatItDoesOnTheHost) {
  for (const Op& op : AllOps()) {
    if (!NeedsSparseWidth(op)) CompareOnSamples(op);
  }
}

TEST_P(Registry, EveryOpOnASparseMatrixGivesWhatItDoesOnTheHost) {
  for (const Op& op : AllOps()) {
    if (NeedsSparseWidth(op)) CompareOnSamples(op);
  }
}

TEST_P(Registry, OnlyTheCodecsUseTheHost) {
  for (const Op& op : AllOps())
    EXPECT_EQ(op.info.host_note.empty(), !op.info.name.ends_with("compress")) << op.info.name;
}

INSTANTIATE_TEST_SUITE_P(On, Registry, testing::Values("simulated_cuda", "cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test

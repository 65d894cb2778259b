#pragma once

// Seeded calls of an op, of which many are valid and many are just off.

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "engine/core/attributes.h"
#include "engine/core/shape.h"

namespace tensoryard::test {

struct RandomCall {
  std::vector<TensorType> operands;
  Attributes attributes;
};

class RandomCalls {
 public:
  explicit RandomCalls(OpInfo op) : op_(std::move(op)) {}

  // A call with new dtypes and new attributes.
  RandomCall Fresh() {
    std::size_t count = op_.operands.size();
    if (op_.operands.back().ends_with('?')) count -= Below(2);
    if (op_.operands.back().ends_with("...")) count += OneIn(2) ? 0 : Below(3);
    if (OneIn(40)) count = 1 + Below(3);
    RandomCall call;
    const DType common = OneIn(3) ? DType::kInt32 : Pick(kAllDTypes);
    for (std::size_t i = 0; i < count; ++i) {
      const std::string& name = op_.operands[std::min(i, op_.operands.size() - 1)];
      const bool is_integer = name.starts_with("indices") || name == "seed";
      const DType usual = is_integer ? DType::kInt64 : name == "mask" ? DType::kBool : common;
      call.operands.push_back({OneIn(6) ? Pick(kAllDTypes) : usual});
    }
    for (const AttributeSpec& spec : op_.attributes) {
      if (spec.required ? OneIn(40) : OneIn(2)) continue;
      const auto type = OneIn(40) ? static_cast<AttributeType>(Below(6)) : spec.type;
      call.attributes.emplace_back(spec.name, Value(spec.name, type));
    }
    if (!call.attributes.empty() && OneIn(20)) call.attributes.push_back(Pick(call.attributes));
    if (OneIn(40)) call.attributes.emplace_back("axes", IntList{0});
    return call;
  }

  // Gives the call new shapes, and new values for the attributes that `varies` names. With
  // `is_extreme`, ranks and sizes come near their limits.
  template <typename Varies>
  void Vary(RandomCall& call, Varies varies, bool is_extreme) {
    is_extreme_ = is_extreme;
    length_ = OneIn(3) ? 1 : Below(4);
    // Often the other operands are all scalars or all vectors, since some ops take nothing else.
    const std::int64_t rank = Below(5);
    base_ = NewShape();
    for (TensorType& operand : call.operands) {
      do {
        operand.shape = rank == 0 ? Shape() : rank == 1 ? RelatedVector() : RelatedShape();
        if (&operand == call.operands.data()) operand.shape = base_;
        if (!Validate(operand).ok()) base_ = NewShape();
      } while (!Validate(operand).ok());
    }
    for (auto& [name, value] : call.attributes) {
      if (varies(name)) value = Value(name, TypeOf(value));
    }
    is_extreme_ = false;
  }

 private:
  using Limits = std::numeric_limits<std::int64_t>;

  std::int64_t Below(std::size_t bound) { return static_cast<std::int64_t>(random_() % bound); }
  bool OneIn(int count) { return Below(count) == 0; }
  template <typename Range>
  Range::value_type Pick(const Range& values) {
    return values[Below(values.size())];
  }

  std::int64_t Extent() {
    if (is_extreme_ && OneIn(2)) return std::int64_t{1} << Pick(std::array{25, 28, 49, 53, 55, 56});
    return Pick(std::array{0, 1, 1, 2, 2, 3, 3, 5});
  }

  Shape NewShape() {
    const bool is_deep = is_extreme_ && OneIn(3);
    Shape shape(is_deep ? kMaxRank - Below(2) : Pick(std::array{0, 1, 1, 2, 2, 3, 4}), 1);
    for (std::int64_t& extent : shape) extent = is_deep && !OneIn(16) ? 1 : Extent();
    return shape;
  }

  Shape RelatedVector() { return {base_.empty() ? 1 : Pick(base_)}; }

  Shape RelatedShape() {
    Shape shape = base_;
    switch (Below(8)) {
      case 0: return NewShape();
      case 1:
      case 2: return {};
      case 3: return RelatedVector();
      case 4:
        shape.erase(shape.begin(), shape.begin() + Below(shape.size() + 1));
        for (std::int64_t& extent : shape) extent = OneIn(3) ? 1 : extent;
        return shape;
      case 5:
        if (shape.size() > 1) std::swap(shape.back(), shape[shape.size() - 2]);
        if (!shape.empty() && OneIn(2)) shape[Below(shape.size())] = Extent();
        return shape;
      default: return shape;
    }
  }

  std::int64_t Integer() {
    if (is_extreme_ && OneIn(2)) return Pick(std::array{Limits::min(), Limits::max(), Extent()});
    return OneIn(2) ? Below(3) - 1 : Below(13) - 6;
  }

  IntList List(std::string_view name) {
    if (name == "shape") {
      Shape shape = OneIn(4) ? Shape{ElementCount(base_)} : RelatedShape();
      if (OneIn(3)) shape.insert(shape.begin(), Extent());
      while (!shape.empty() && OneIn(4)) shape[Below(shape.size())] = OneIn(4) ? Integer() : -1;
      return {shape.begin(), shape.end()};
    }
    const bool names_axes = name == "axes" || name == "source" || name == "destination";
    if (names_axes && !OneIn(4)) {
      IntList axes(base_.size());
      std::iota(axes.begin(), axes.end(), 0);
      for (std::size_t i = 1; i < axes.size(); ++i) std::swap(axes[i], axes[Below(i + 1)]);
      if (!OneIn(4)) axes.resize(std::min<std::size_t>(axes.size(), length_));
      if (OneIn(2)) std::ranges::sort(axes);
      for (std::int64_t& axis : axes) axis -= OneIn(5) ? std::ssize(base_) : 0;
      return axes;
    }
    IntList list(OneIn(12) ? Below(4) : length_);
    std::ranges::generate(list, [this] { return Integer(); });
    return list;
  }

  double Real() {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return Pick(std::array{0.0, -0.0, 1.0, -1.0, 2.0, 300.0, 0.5, 0x1p53 - 1, 0x1p53, -0x1p53,
                           0x1p54, kInfinity, std::numeric_limits<double>::quiet_NaN()});
  }

  AttributeValue Value(std::string_view name, AttributeType type) {
    switch (type) {
      case AttributeType::kBool: return OneIn(2);
      case AttributeType::kInt: return Integer();
      case AttributeType::kFloat: return Real();
      case AttributeType::kComplex: return Complex<double>{Real(), OneIn(6) ? Real() : 0};
      case AttributeType::kString: return std::string(OneIn(10) ? "cpu" : Name(Pick(kAllDTypes)));
      default: return List(name);
    }
  }

  const OpInfo op_;
  std::mt19937_64 random_{1};  // NOLINT(*-random-generator-seed): A failure must repeat.
  bool is_extreme_ = false;
  // The first operand's shape, and the length that most lists have.
  Shape base_;
  std::int64_t length_ = 0;
};

}  // namespace tensoryard::test

#pragma once

#include "tests/support/rig.h"

namespace tensoryard::test {

// Singular vectors and eigenvectors have no set sign, and move with the gaps between their values.
inline testing::AssertionResult Agree(std::string_view name, Array actual, Array expected) {
  const bool are_vectors = name == "u" || name == "vh" || name == "eigenvectors";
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

// Compares ops on the GPU with the same on the host.
class BesideHost : public Rig {
 protected:
  // Enough for a few flags and counts.
  static constexpr std::int64_t kMostDownloaded = 32;

  // The same view, of bytes that only the GPU has.
  ValuePtr OnlyOnGpu(const ValuePtr& value) {
    const Tensor given = Ok(Fetch(value));
    if (given.rank() == 0) return value;
    const std::int64_t width = ItemSize(given.dtype());
    const std::int64_t first = (given.host_data() - given.buffer()->host_data()) / width;
    const Tensor whole = given.View({given.buffer()->bytes() / width}, {1}, -first);
    const ValuePtr copy = Queued(Queue(*session_, "copy", {std::make_shared<Value>(whole)})[0]);
    return std::make_shared<Value>(copy->get()->View(given.shape(), given.strides(), first));
  }

  // Returns whether the op takes these operands.
  bool Compare(std::string_view op, const Values& operands, const Attributes& attributes = {}) {
    Values on_host;
    Values on_gpu;
    for (const ValuePtr& value : operands) {
      on_host.push_back(std::make_shared<Value>(Ok(Fetch(value)).PlacedOn(Placement::kHost)));
      on_gpu.push_back(OnlyOnGpu(value));
    }
    const BoundOp bound = Ok(BoundOp::Create(op, attributes, operands.size()));
    const Values expected = Queue(*session_, op, on_host, attributes);
    const auto& downloaded = tenant_->account.copies(Direction::kDeviceToHost).bytes;
    const std::int64_t before = downloaded;
    const Values actual = Queue(*session_, op, on_gpu, attributes);
    Queued(actual.back());
    // These two read a header, and a few lengths for each step of an iteration.
    if (!bound.uses_host() && op != "csr_unpack" && op != "csr_truncated_svd") {
      EXPECT_LE(downloaded - before, kMostDownloaded);
    }
    const absl::Status status = Fetch(expected[0]).status();
    EXPECT_EQ(Fetch(actual[0]).status(), status);
    for (std::size_t i = 0; i < actual.size() && status.ok(); ++i) {
      const std::string_view name = bound.result_names()[i];
      EXPECT_EQ(Ok(Fetch(actual[i])).placement(), placement_);
      EXPECT_TRUE(Agree(name, Get(actual[i]), Get(expected[i]))) << name;
    }
    return status.ok();
  }
};

}  // namespace tensoryard::test

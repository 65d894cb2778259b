#pragma once

#include <gtest/gtest.h>

#include <array>
#include <future>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "engine/core/status.h"
#include "engine/runtime/engine.h"
#include "tests/support/assertions.h"

namespace tensoryard::test {

enum class Layout : std::uint8_t {
  kDense,
  kColumnMajor,
  kPadded,    // Dense rows with gaps between them, starting off any wider alignment.
  kReversed,  // Every axis backwards, in steps of two.
};
inline constexpr std::array kAllLayouts = {Layout::kDense, Layout::kColumnMajor, Layout::kPadded,
                                           Layout::kReversed};

// Waits for the callback that `start` is given.
template <typename Outcome, typename Start>
Outcome Await(Session& session, Start start) {
  std::promise<Outcome> promise;
  std::future<Outcome> future = promise.get_future();
  start([promise = std::move(promise)](Outcome outcome) mutable {
    promise.set_value(std::move(outcome));
  });
  session.Pump();
  return future.get();
}

// An engine on the device that the test's parameter names, with one session. It skips the test
// where that device is absent, and fails it if any memory is still in use at its end.
class Rig : public testing::TestWithParam<std::string> {
 protected:
  static constexpr int kCores = 3;

  void SetUp() override { Start(/*memory_limit=*/kGiB); }
  void TearDown() override;
  // The GPU's limit is by default the host's.
  void Start(std::int64_t memory_limit, std::int64_t gpu_limit = 0);
  std::unique_ptr<Session> OpenSession() { return Ok(engine_->OpenSession(*tenant_)); }

  ValuePtr Put(const Array& array, Layout layout = Layout::kDense);
  // The op does not start until the session is pumped, so it can fuse with later ones.
  static Values Hold(Session& on, std::string_view op, Values operands, Attributes attributes = {});
  Values Queue(Session& on, std::string_view op, Values operands, Attributes attributes = {});
  absl::StatusOr<Tensor> Fetch(const ValuePtr& value);
  Array Get(const ValuePtr& value);
  absl::Status Sync(Session& on);
  absl::StatusOr<NameInfos> Update(Session& on, const Change& change, Values operands);
  ValuePtr Load(const std::string& name);
  // Returns once the value's kernels are queued, which on a GPU is before they have run.
  static ValuePtr Queued(const ValuePtr& value);
  // A float32 vector of one value that takes this much memory.
  ValuePtr Filled(std::int64_t bytes, Real value = 1);

  // Runs an op, checks its results' types against its rule, and fetches them.
  absl::StatusOr<std::vector<Array>> TryCall(std::string_view op, const Values& operands,
                                             const Attributes& attributes = {});
  Array Call(std::string_view op, const Values& operands, const Attributes& attributes = {}) {
    return Ok(TryCall(op, operands, attributes))[0];
  }

  Array Random(DType dtype, const Shape& shape) { return RandomArray(dtype, shape, random_); }

  std::unique_ptr<Engine> engine_;
  Tenant* tenant_ = nullptr;
  std::unique_ptr<Session> session_;
  Placement placement_ = Placement::kHost;
  std::mt19937_64 random_{2027};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
};

// Every op runs on each instruction set of the CPU, on the simulated GPU and on a real one.
class Parity : public Rig {};
// On the simulated GPU and on a real one.
class Gpu : public Rig {};

inline std::string DeviceLabel(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

inline Array Vector(DType dtype, std::vector<Number> values) {
  return {.type = {.dtype = dtype, .shape = {std::ssize(values)}}, .values = std::move(values)};
}

inline Array Reshaped(Array array, Shape shape) {
  array.type.shape = std::move(shape);
  return array;
}

inline Attributes To(DType dtype) { return {{"dtype", std::string(Name(dtype))}}; }

}  // namespace tensoryard::test

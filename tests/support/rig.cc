#include "tests/support/rig.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <thread>

#include "engine/backend/module.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_device.h"
#include "hwy/targets.h"

// Linked in only where the CUDA headers were found.
extern "C" [[gnu::weak]] const tensoryard::DeviceModule tensoryard_device_module;

namespace tensoryard::test {
namespace {

absl::StatusOr<std::unique_ptr<Device>> OpenAccelerator(const std::string& label,
                                                        std::int64_t limit) {
  if (label == "cuda") return OpenCudaDevice(0, limit);
  if (label != "simulated_cuda") return nullptr;
  if (&tensoryard_device_module == nullptr)
    return absl::NotFoundError("built without a CUDA toolkit");
  return tensoryard_device_module.open(0, limit);
}

// Zero for the best that this processor has.
std::int64_t SimdTarget(const std::string& label) {
  if (label == "cpu_portable") return HWY_EMU128;
  return label == "cpu_avx2" ? HWY_AVX2 : 0;
}

Strides StridesFor(Layout layout, Shape shape) {
  if (layout == Layout::kColumnMajor) std::ranges::reverse(shape);
  if (layout == Layout::kPadded && !shape.empty()) shape.back() += 3;
  Strides strides = RowMajorStrides(shape);
  if (layout == Layout::kColumnMajor) std::ranges::reverse(strides);
  for (std::int64_t& stride : strides) stride *= layout == Layout::kReversed ? -2 : 1;
  return strides;
}

std::int64_t Offset(const Shape& index, const Strides& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
}

}  // namespace

void Rig::Start(std::int64_t memory_limit, std::int64_t gpu_limit) {
  hwy::SetSupportedTargetsForTest(0);
  const std::int64_t target = SimdTarget(GetParam());
  if (target == HWY_AVX2 &&
      (hwy::SupportedTargets() & (HWY_AVX2 | HWY_AVX3)) != (HWY_AVX2 | HWY_AVX3)) {
    GTEST_SKIP() << "AVX2 is absent, or is what \"cpu\" already runs";
  }
  hwy::SetSupportedTargetsForTest(target);

  auto accelerator = OpenAccelerator(GetParam(), gpu_limit == 0 ? memory_limit : gpu_limit);
  if (!accelerator.ok()) {
    ASSERT_EQ(std::getenv("TENSORYARD_REQUIRE_GPU"), nullptr) << accelerator.status();
    GTEST_SKIP() << "no " << GetParam() << ": " << accelerator.status().message();
  }
  placement_ = *accelerator == nullptr ? Placement::kHost : Placement::kAccelerator;
  session_.reset();
  engine_ = std::make_unique<Engine>(kCores, Ok(cpu::OpenCpuDevice(kCores, memory_limit)),
                                     *std::move(accelerator));
  tenant_ = &engine_->AddTenant("test");
  session_ = OpenSession();
}

void Rig::TearDown() {
  if (engine_ == nullptr) return;
  session_ = OpenSession();
  for (const NameInfo& named : tenant_->visible.List("", "", kMaxNames))
    Ok(Update(*session_, {.name = named.name, .kind = Change::Kind::kDelete}, {}));
  session_.reset();
  // A worker may still be dropping a session's last step.
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  for (const Device* device : engine_->devices()) {
    while (device->budget().used() != 0 && std::chrono::steady_clock::now() < give_up)
      std::this_thread::yield();
    EXPECT_EQ(device->budget().used(), 0) << "leaked on " << device->name();
  }
}

ValuePtr Rig::Put(const Array& array, Layout layout) {
  const auto& [dtype, shape] = array.type;
  const Strides strides = StridesFor(layout, shape);
  std::int64_t span = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    span += std::max<std::int64_t>(shape[axis] - 1, 0) * std::abs(strides[axis]);
  }
  const std::int64_t first = layout == Layout::kReversed ? span : layout == Layout::kPadded ? 1 : 0;
  const Tensor flat = Ok(Tensor::Allocate({.dtype = dtype, .shape = {span + 2}}, Placement::kHost,
                                          session_->queue().streams()));
  // Whatever reads a gap gets NaN.
  std::memset(flat.host_data(), 0xff, flat.byte_size());
  const Number* next = array.values.data();
  ForEachIndex(shape, [&](const Shape& index) {
    WriteElement(dtype, *next++,
                 flat.host_data() + ((first + Offset(index, strides)) * ItemSize(dtype)));
  });
  return std::make_shared<Value>(flat.View(shape, strides, first).PlacedOn(placement_));
}

Values Rig::Hold(Session& on, std::string_view op, Values operands, Attributes attributes) {
  BoundOp bound = Ok(BoundOp::Create(op, std::move(attributes), operands.size()));
  Values results = PendingValues(bound.result_names().size());
  on.Run(std::move(bound), std::move(operands), results);
  return results;
}

Values Rig::Queue(Session& on, std::string_view op, Values operands, Attributes attributes) {
  Values results = Hold(on, op, std::move(operands), std::move(attributes));
  on.Pump();
  return results;
}

absl::StatusOr<Tensor> Rig::Fetch(const ValuePtr& value) {
  return Await<absl::StatusOr<Tensor>>(*session_,
                                       [&](auto done) { session_->Fetch(value, std::move(done)); });
}

absl::Status Rig::Sync(Session& on) {
  return Await<absl::Status>(on, [&](auto done) { on.Sync(std::move(done)); });
}

absl::StatusOr<NameInfos> Rig::Update(Session& on, const Change& change, Values operands) {
  return Await<absl::StatusOr<NameInfos>>(
      on, [&](auto done) { on.Update({change}, std::move(operands), std::move(done)); });
}

ValuePtr Rig::Load(const std::string& name) {
  auto value = std::make_shared<Value>();
  session_->Load({{.name = name}}, {value}, nullptr);
  session_->Pump();
  return value;
}

ValuePtr Rig::Queued(const ValuePtr& value) {
  std::promise<void> ready;
  const std::future<void> done = ready.get_future();
  value->WhenReady([ready = std::move(ready)](const Value&) mutable { ready.set_value(); });
  done.wait();
  return value;
}

ValuePtr Rig::Filled(std::int64_t bytes, Real value) {
  const Values spread = Queue(*session_, "broadcast_to", {Put(Vector(DType::kFloat32, {value}))},
                              {{"shape", IntList{bytes / 4}}});
  return Queue(*session_, "copy", spread)[0];
}

Array Rig::Get(const ValuePtr& value) {
  const Tensor tensor = Ok(Fetch(value));
  Array array = {.type = tensor.type()};
  array.values.reserve(tensor.element_count());
  ForEachIndex(tensor.shape(), [&](const Shape& index) {
    array.values.push_back(ReadElement(
        tensor.dtype(),
        tensor.host_data() + (Offset(index, tensor.strides()) * ItemSize(tensor.dtype()))));
  });
  return array;
}

absl::StatusOr<std::vector<Array>> Rig::TryCall(std::string_view op, const Values& operands,
                                                const Attributes& attributes) {
  TY_ASSIGN_OR_RETURN(const BoundOp bound, BoundOp::Create(op, attributes, operands.size()));
  std::vector<Array> results;
  for (const ValuePtr& result : Queue(*session_, op, operands, attributes)) {
    TY_ASSIGN_OR_RETURN(const Tensor tensor, Fetch(result));
    EXPECT_EQ(tensor.placement(), placement_);
    results.push_back(Get(result));
  }
  std::vector<TensorType> types;
  for (const ValuePtr& operand : operands) types.push_back(operand->get()->type());
  const ResultTypes promised = Ok(bound.Rule(types));
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_TRUE(promised[i].value_or(results[i].type) == results[i].type)
        << op << " broke its rule";
  }
  return results;
}

INSTANTIATE_TEST_SUITE_P(On, Parity,
                         testing::Values("cpu", "cpu_avx2", "cpu_portable", "simulated_cuda",
                                         "cuda"),
                         DeviceLabel);
INSTANTIATE_TEST_SUITE_P(On, Gpu, testing::Values("simulated_cuda", "cuda"), DeviceLabel);

}  // namespace tensoryard::test

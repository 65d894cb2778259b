// The input is a program: mostly one that is nearly right, with some of its bytes then changed. It
// is decoded, planned and run, and cancelled if it does not end by itself.

#include <fuzzer/FuzzedDataProvider.h>

#include <chrono>
#include <future>
#include <thread>

#include "engine/backend/thresholds.h"
#include "engine/cpu/cpu_device.h"
#include "engine/runtime/engine.h"
#include "server/messages/program_decoding.h"
#include "tensoryard/v1/program.pb.h"
#include "tests/fuzz/require.h"

namespace tensoryard::fuzz {
namespace {

// Its values are all of one type, so that most ops take them and most loops keep their state's
// type.
class ProgramWriter {
 public:
  ProgramWriter(const std::uint8_t* data, std::size_t size) : input_(data, size) {}

  std::string Bytes() {
    if (Rarely()) return std::string(kHeader) + input_.ConsumeRemainingBytesAsString();
    v1::Program program;
    program.add_sources("fuzz:1");
    program.add_inputs()->set_exact_shape(Rarely());
    if (Rarely()) program.mutable_inputs(0)->set_stored_name("absent");
    if (Rarely()) program.mutable_inputs(0)->mutable_type()->set_dtype(v1::DTYPE_FLOAT32);
    const int results = Between(1, 3);
    for (int i = 0; i < results; ++i) program.add_result_names(std::to_string(i));
    Fill(*program.mutable_body(), 1, results, 0);
    std::string bytes = std::string(kHeader) + program.SerializeAsString();
    while (Rarely())
      bytes[Between(0, static_cast<int>(bytes.size()) - 1)] = input_.ConsumeIntegral<char>();
    return bytes;
  }

 private:
  static constexpr std::string_view kHeader = {"\x89TYPRG\r\n\1\0\0\0", 12};

  int Between(int least, int most) { return input_.ConsumeIntegralInRange(least, most); }
  bool Rarely() { return Between(0, 31) == 31; }

  std::uint32_t NewSlot() { return visible_.emplace_back(Rarely() ? Between(0, 9) : ++slots_); }
  std::uint32_t OldSlot() {
    if (visible_.empty() || Rarely()) return Between(0, 99);
    return visible_[visible_.size() - Between(1, std::min<int>(std::ssize(visible_), 6))];
  }

  void Fill(v1::Block& block, int parameters, int results, int depth) {
    const std::size_t outside = visible_.size();
    for (int i = 0; i < parameters; ++i) block.add_parameters(NewSlot());
    for (int i = Between(0, 8); i > 0 && input_.remaining_bytes() > 0; --i)
      Fill(*block.add_statements(), depth);
    for (int i = Rarely() ? 1 : 0; i < results; ++i) block.add_results(OldSlot());
    visible_.resize(outside);
  }

  void Fill(v1::Statement& statement, int depth) {
    statement.set_source(Between(0, 1) + (Rarely() ? 1 : 0));
    const auto read = [&](int count) {
      for (; count > 0; --count) statement.add_operands(OldSlot());
    };
    int results = Between(1, 2);
    switch (depth > 3 ? 0 : Between(0, 9)) {
      case 1:
        read(results);
        Fill(*statement.mutable_while_loop()->mutable_condition(), results, 1, depth + 1);
        Fill(*statement.mutable_while_loop()->mutable_body(), results, results, depth + 1);
        break;
      case 2:
        read(results + 2);
        Fill(*statement.mutable_counted_loop()->mutable_body(), results + 1, results, depth + 1);
        break;
      case 3:
        read(2);
        Fill(*statement.mutable_branch()->mutable_if_true(), 1, results, depth + 1);
        Fill(*statement.mutable_branch()->mutable_if_false(), 1, results, depth + 1);
        break;
      case 4:
        Fill(*statement.mutable_constant()->mutable_tensor());
        results = 1;
        break;
      default: results = FillOp(*statement.mutable_op(), read);
    }
    for (; results > 0; --results) statement.add_results(NewSlot());
  }

  void Fill(v1::Tensor& constant) {
    constant.set_dtype(Rarely() ? static_cast<v1::DType>(Between(0, 18)) : v1::DTYPE_INT64);
    std::vector<std::int64_t> values(Between(0, 3) == 3 ? 70 : 1, Between(-2, 5));
    if (values.size() > 1) constant.add_shape(std::ssize(values));
    constant.set_data(values.data(), values.size() * sizeof(values[0]));
  }

  // Gives the number of its results.
  int FillOp(v1::Statement::Op& call, absl::FunctionRef<void(int)> read) {
    static constexpr std::array kCommon = {"add",      "subtract", "multiply",
                                           "negative", "sum",      "assign_slice"};
    const std::span<const Op> ops = AllOps();
    std::string_view name = input_.PickValueInArray(kCommon);
    if (input_.ConsumeBool()) name = ops[Between(0, static_cast<int>(ops.size()) - 1)].info.name;
    const Op& op = *std::ranges::find(
        ops, name, [](const Op& each) { return std::string_view(each.info.name); });
    call.set_name(op.info.name);
    for (const AttributeSpec& spec : op.info.attributes) {
      if (!spec.required) continue;
      v1::Attribute& value = (*call.mutable_attributes())[spec.name];
      if (spec.type == AttributeType::kInt) {
        value.set_int_value(Between(-2, 9));
      } else {
        v1::Attribute::IntList& list = *value.mutable_int_list_value();
        if (input_.ConsumeBool()) list.add_values(Between(-1, 2));
      }
    }
    read(static_cast<int>(op.info.operands.size()));
    return static_cast<int>(op.results.size());
  }

  FuzzedDataProvider input_;
  std::uint32_t slots_ = 0;
  std::vector<std::uint32_t> visible_;
};

void RunProgram(const std::string& bytes) {
  static auto* engine = new Engine(1, Require(cpu::OpenCpuDevice(1, 4 * kMiB)), nullptr);
  static Tenant& tenant = engine->AddTenant("fuzz");
  auto session = Require(engine->OpenSession(tenant));
  session->Run(
      {.program = session->Write({DType::kUint8, {std::ssize(bytes)}}, Placement::kHost, bytes),
       .decoder = server::DecodeProgram,
       .operands = {session->Write({DType::kInt64}, Placement::kHost,
                                   std::string("\3\0\0\0\0\0\0\0", 8))},
       .on_start = [](const absl::StatusOr<ProgramResults>& results) {
         return PendingValues(results.ok() ? results->names.size() : 0);
       }});
  const auto ended = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> outcome = ended->get_future();
  session->Sync([ended](const absl::Status& status) { ended->set_value(status); });
  session->Pump();
  if (outcome.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout)
    session->queue().CancelQueued();
  RequireClear(outcome.get());
  session.reset();
  // A leak shows as a timeout.
  while (engine->host().budget().used() > 0) std::this_thread::yield();
}

}  // namespace
}  // namespace tensoryard::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tensoryard::thresholds_are_low = true;
  tensoryard::fuzz::RunProgram(tensoryard::fuzz::ProgramWriter(data, size).Bytes());
  return 0;
}

// The input is a session's Run stream: mostly commands that are nearly right, since bytes at
// random seldom get as far as an op, and some that are just bytes.

#include <fuzzer/FuzzedDataProvider.h>

#include <random>
#include <thread>

#include "engine/backend/thresholds.h"
#include "engine/codec/codec.h"
#include "engine/cpu/cpu_device.h"
#include "server/sessions/commands.h"
#include "server/sessions/replies.h"
#include "tests/fuzz/require.h"
#include "wire/conversions.h"

namespace tensoryard::fuzz {
namespace {

class Composer {
 public:
  Composer(const std::uint8_t* data, std::size_t size) : input_(data, size) {}

  bool done() { return input_.remaining_bytes() == 0; }

  v1::RunRequest Batch() {
    v1::RunRequest batch;
    if (Rarely()) batch.set_first_sequence(Number());
    if (Between(0, 3) == 3) Chain(batch);
    if (Rarely()) UnbrokenChain(batch);
    for (int count = Between(1, 8); count > 0 && !done(); --count) Command(*batch.add_commands());
    return batch;
  }

 private:
  int Between(int least, int most) { return input_.ConsumeIntegralInRange(least, most); }
  bool Rarely() { return Between(0, 15) == 15; }
  std::int64_t Number() {
    return Rarely() ? input_.ConsumeIntegral<std::int64_t>() : Between(-2, 9);
  }
  double Real() { return Rarely() ? input_.ConsumeFloatingPoint<double>() : Between(-4, 4) / 2.0; }
  std::uint64_t OldHandle() { return last_handle_ - Between(0, 3); }
  std::uint64_t NewHandle() { return Rarely() ? OldHandle() : ++last_handle_; }
  std::string SomeName() {
    return Rarely() ? input_.ConsumeRandomLengthString() : absl::StrCat(Between(0, 2));
  }

  template <typename Range>
  const auto& OneOf(const Range& range) {
    return range[Between(0, std::ssize(range) - 1)];
  }

  TensorType Type() {
    TensorType type = {.dtype = OneOf(kAllDTypes)};
    for (int rank = Between(0, 3); rank > 0; --rank)
      type.shape.push_back(Rarely() ? Number() : Between(0, 4) * (Rarely() ? 11 : 1));
    return type;
  }

  AttributeValue Value(const AttributeSpec& spec) {
    switch (Rarely() ? static_cast<AttributeType>(Between(1, 6)) : spec.type) {
      case AttributeType::kBool: return input_.ConsumeBool();
      case AttributeType::kInt: return Number();
      case AttributeType::kFloat: return Real();
      case AttributeType::kComplex: return Complex<double>{Real(), Real()};
      case AttributeType::kString:
        if (spec.name == "dtype") return std::string(Name(OneOf(kAllDTypes)));
        if (spec.name == "codec") return std::string(OneOf(codec::AllCodecs()).name);
        return input_.ConsumeRandomLengthString(8);
      case AttributeType::kIntList: break;
    }
    IntList list(Between(0, 3));
    for (std::int64_t& each : list) each = Number();
    return list;
  }

  // Gives how many operands it takes, and how many results it has.
  template <typename Request>
  std::pair<std::size_t, std::size_t> Op(Request& request, const OpInfo& info) {
    Attributes attributes;
    for (const AttributeSpec& spec : info.attributes) {
      if (spec.required || input_.ConsumeBool()) attributes.emplace_back(spec.name, Value(spec));
    }
    request.set_name(info.name);
    wire::ToWire(attributes, *request.mutable_attributes());
    const std::size_t operands = input_.ConsumeBool() ? info.operands.size() : Between(0, 3);
    const auto bound = BoundOp::Create(info.name, attributes, operands);
    return {operands, bound.ok() && !Rarely() ? bound->result_names().size() : Between(0, 3)};
  }

  void Write(v1::Write& write, const TensorType& type) {
    wire::SetType(type, *write.mutable_tensor());
    std::string data = input_.ConsumeRandomLengthString(64);
    if (Validate(type).ok() && type.byte_size() < kMiB && !Rarely())
      data.resize(type.byte_size(), '\x3f');
    write.mutable_tensor()->set_data(data);
    write.set_handle(NewHandle());
  }

  void Scalar(v1::Scalar& scalar) {
    const DType dtype = OneOf(kAllDTypes);
    scalar.set_position(Between(0, 2));
    scalar.set_dtype(static_cast<v1::DType>(dtype));
    scalar.set_data(input_.ConsumeRandomLengthString(16));
    if (!Rarely()) scalar.mutable_data()->resize(ItemSize(dtype));
  }

  void Change(v1::Update::Change& change) {
    change.set_name(SomeName());
    change.set_handle(OldHandle());
    v1::ChangeRule& rule = *change.mutable_rule();
    rule.set_kind(static_cast<v1::ChangeRule::Kind>(Between(0, 9)));
    if (Rarely()) rule.set_if_version(Number());
    if (rule.kind() == v1::ChangeRule::KIND_APPEND && input_.ConsumeBool())
      rule.set_keep_last(Number());
    if (rule.kind() == v1::ChangeRule::KIND_ACCUMULATE) rule.set_alpha(Real());
    if (rule.kind() == v1::ChangeRule::KIND_RENAME) rule.set_new_name(SomeName());
    if (Rarely()) rule.set_attrs(input_.ConsumeBool() ? "{}" : "[");
    if (rule.kind() != v1::ChangeRule::KIND_ASSIGN &&
        rule.kind() != v1::ChangeRule::KIND_REMOVE_ROWS)
      return;
    if (input_.ConsumeBool()) return change.set_rows(OldHandle());
    v1::BasicIndex& index = *rule.mutable_index();
    for (int n = Between(0, 3); n > 0; --n) {
      v1::BasicIndex::Range& range = *index.add_ranges();
      range.set_start(Number());
      range.set_stop(Number());
      range.set_step(Number());
    }
    if (Rarely()) index.set_ellipsis_at(Between(0, 3));
  }

  // Ops that fuse, each on the last one's result, which is then released as a client would do.
  void Chain(v1::RunRequest& batch) {
    static const std::vector<const tensoryard::Op*> fusing = [] {
      std::vector<const tensoryard::Op*> ops;
      for (const tensoryard::Op& op : AllOps()) {
        if (op.fuses) ops.push_back(&op);
      }
      return ops;
    }();
    TensorType type = Type();
    const std::uint64_t first = last_handle_ + 1;
    for (int i = 0; i < 3; ++i) {
      type.dtype = OneOf(kAllDTypes);
      Write(*batch.add_commands()->mutable_write(), type);
    }
    for (int count = Between(2, 24); count > 0; --count) {
      const std::uint64_t before = last_handle_;
      v1::OpCall& call = *batch.add_commands()->mutable_op();
      const OpInfo& info = OneOf(fusing)->info;
      Op(call, info);
      call.add_operands(before);
      for (std::size_t i = 1; i < info.operands.size(); ++i)
        call.add_operands(first + Between(0, 2));
      call.add_results(++last_handle_);
      if (before > first + 2) batch.add_commands()->mutable_release()->add_handles(before);
    }
  }

  // A chain that no error ends, so that it fills a pass to its limit. The fuzzer's own bytes repeat
  // too much for that, so they only seed it. Comparisons across signs take the most instructions.
  void UnbrokenChain(v1::RunRequest& batch) {
    static constexpr std::array kOps = {"add", "multiply", "maximum", "less", "not_equal"};
    std::minstd_rand random(input_.ConsumeIntegral<std::uint32_t>());
    const std::uint64_t first = last_handle_ + 1;
    for (const DType dtype : {DType::kInt8, DType::kInt64, DType::kUint64}) {
      v1::Write& write = *batch.add_commands()->mutable_write();
      wire::SetType({dtype, {40}}, *write.mutable_tensor());
      write.mutable_tensor()->set_data(std::string(40 * ItemSize(dtype), '\x3f'));
      write.set_handle(++last_handle_);
    }
    for (int count = 0; count < 24; ++count) {
      const std::uint64_t before = last_handle_;
      v1::OpCall& call = *batch.add_commands()->mutable_op();
      call.set_name(kOps[random() % kOps.size()]);
      call.add_operands(before);
      call.add_operands(first + (random() % 3));
      call.add_results(++last_handle_);
      if (before > first + 2) batch.add_commands()->mutable_release()->add_handles(before);
    }
  }

  void Command(v1::Command& command) {
    switch (Between(0, 15)) {
      case 0:
      case 1: return Write(*command.mutable_write(), Type());
      case 2: return command.mutable_release()->add_handles(OldHandle());
      case 3:
        command.mutable_read()->set_max_bytes(input_.ConsumeBool() ? kMiB : Number());
        return command.mutable_read()->set_handle(OldHandle());
      case 4:
        for (int n = Between(1, 2); n > 0; --n) Change(*command.mutable_update()->add_changes());
        return;
      case 5:
        if (Rarely()) {
          for (int n = Between(0, 4); n > 0; --n)
            command.mutable_load_all()->add_handles(NewHandle());
          return command.mutable_load_all()->set_prefix(input_.ConsumeBool() ? "" : SomeName());
        }
        command.mutable_load_group()->add_names()->set_name(SomeName());
        return command.mutable_load_group()->add_handles(NewHandle());
      case 6:
        wire::SetType(Type(), *command.mutable_declare_upload()->mutable_type());
        return command.mutable_declare_upload()->set_handle(NewHandle());
      case 7:
        for (std::size_t n = Op(*command.mutable_infer(), OneOf(AllOps()).info).first; n > 0; --n)
          wire::SetType(Type(), *command.mutable_infer()->add_operands());
        return;
      case 8:
        if (!command.ParseFromString(input_.ConsumeRandomLengthString())) command.Clear();
        return;
      default: break;
    }
    auto [operands, results] = Op(*command.mutable_op(), OneOf(AllOps()).info);
    if (operands > 0 && Between(0, 3) == 3) {
      Scalar(*command.mutable_op()->add_scalars());
      --operands;
    }
    for (; operands > 0; --operands) command.mutable_op()->add_operands(OldHandle());
    for (; results > 0; --results) command.mutable_op()->add_results(NewHandle());
  }

  FuzzedDataProvider input_;
  std::uint64_t last_handle_ = 0;
};

const server::Caller& Client() {
  static auto* engine = new Engine(1, Require(cpu::OpenCpuDevice(1, 4 * kMiB)), nullptr);
  static auto* daemon = new server::Daemon(*engine, std::chrono::seconds(1));
  static const server::Caller caller = {daemon->FindOrAddTenant("fuzz"),
                                        std::make_shared<server::Grant>()};
  return caller;
}

// Every reply that was promised must come.
void ApplyAndAwait(server::ClientSession& session, v1::RunRequest batch) {
  batch.add_commands()->mutable_sync();
  RequireClear(server::ApplyBatch(Client(), session, batch));
  session.handles().FailUploadsDeclaredBefore(server::Clock::now());
  while (session.outbox()->owed() > 0) {
    v1::RunResponse response;
    Require(server::CollectReplies(Client(), *session.outbox(), response));
    for (const v1::Reply& reply : response.replies()) RequireClear(wire::FromWire(reply.error()));
    if (response.replies().empty()) std::this_thread::yield();
  }
}

void RunOneSession(Composer& composer) {
  auto session = Require(Client().state.sessions.OpenPrivate());
  while (!composer.done()) ApplyAndAwait(*session, composer.Batch());

  v1::RunRequest cleaning;
  cleaning.add_commands()->mutable_update()->add_changes()->mutable_rule()->set_kind(
      v1::ChangeRule::KIND_DELETE_ALL);
  ApplyAndAwait(*session, cleaning);
  session.reset();
  // A leak shows as a timeout.
  while (Client().state.engine.host().budget().used() > 0) std::this_thread::yield();
}

}  // namespace
}  // namespace tensoryard::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // The fuzzer's arrays are tiny, and must still fuse and be cut into blocks and tasks.
  tensoryard::thresholds_are_low = true;
  tensoryard::fuzz::Composer composer(data, size);
  tensoryard::fuzz::RunOneSession(composer);
  return 0;
}

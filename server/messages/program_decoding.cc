#include "server/messages/program_decoding.h"

#include <google/protobuf/arena.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstring>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "engine/core/byte_units.h"
#include "engine/core/marks.h"
#include "engine/core/status.h"
#include "engine/store/change.h"
#include "server/messages/tensor_messages.h"
#include "tensoryard/v1/program.pb.h"
#include "wire/conversions.h"

namespace tensoryard::server {
namespace {

constexpr std::string_view kProgramMagic = "\x89TYPRG\r\n";
constexpr std::uint32_t kProgramFormat = 1;
constexpr std::size_t kMaxSourceBytes = 1024;
constexpr std::size_t kMaxProgramResults = 4096;
constexpr std::size_t kMaxResultNameBytes = 128;
// Two bytes of a message can take a hundred once they are parsed.
constexpr std::int64_t kMaxParsedBytes = 256 * kMiB;

// Feeds the parser in pieces, and runs dry once that has taken too much memory or is cancelled.
class GuardedInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  GuardedInput(std::string_view bytes, const google::protobuf::Arena& arena, const Stream& host)
      : pieces_(bytes.data(), static_cast<int>(bytes.size()), 64 * kKiB),
        arena_(arena),
        host_(host) {}

  absl::Status status() const {
    if (std::cmp_less_equal(arena_.SpaceAllocated(), kMaxParsedBytes))
      return host_.CancellationStatus();
    return InvalidArgument("the program takes over %s once it is parsed",
                           FormatBytes(kMaxParsedBytes));
  }

  bool Next(const void** data, int* size) override {
    return status().ok() && pieces_.Next(data, size);
  }
  void BackUp(int count) override { pieces_.BackUp(count); }
  bool Skip(int count) override { return pieces_.Skip(count); }
  std::int64_t ByteCount() const override { return pieces_.ByteCount(); }

 private:
  google::protobuf::io::ArrayInputStream pieces_;
  const google::protobuf::Arena& arena_;
  const Stream& host_;
};

absl::StatusOr<std::string_view> MessageIn(std::string_view bytes) {
  std::uint32_t format = 0;
  if (!bytes.starts_with(kProgramMagic) || bytes.size() < kProgramMagic.size() + sizeof(format))
    return InvalidArgument("this is not a program: it begins with %s", Quoted(bytes.substr(0, 12)));
  std::memcpy(&format, &bytes[kProgramMagic.size()], sizeof(format));
  if (format != kProgramFormat)
    return InvalidArgument("the program has format %d, and this daemon reads %d", format,
                           kProgramFormat);
  return bytes.substr(kProgramMagic.size() + sizeof(format));
}

absl::Status CheckListLength(std::string_view what, int length) {
  if (std::cmp_less_equal(length, kMaxOperands)) return absl::OkStatus();
  return InvalidArgument("a program may list at most %d %s, got %d", kMaxOperands, what, length);
}

class ProgramReader {
 public:
  ProgramReader(program::Program& out, const Executor& host) : program_(out), host_(host) {}

  absl::Status Read(const v1::Program& message) {
    TY_RETURN_IF_ERROR(ReadInputs(message));
    TY_RETURN_IF_ERROR(ReadResultNames(message));
    if (std::cmp_greater(message.sources_size(), program::kMaxStatements)) return TooLong();
    for (const std::string& source : message.sources())
      program_.sources.push_back(
          absl::Utf8SafeCEscape(std::string_view(source).substr(0, kMaxSourceBytes)));
    return Read(message.body(), 0, program_.body);
  }

  std::size_t statement_count() const { return statement_count_; }
  std::size_t constant_bytes() const { return constant_bytes_; }

 private:
  static absl::Status TooLong() {
    return InvalidArgument("a program has at most %d statements; use a loop",
                           program::kMaxStatements);
  }

  absl::Status ReadInputs(const v1::Program& message) {
    TY_RETURN_IF_ERROR(CheckListLength("inputs", message.inputs_size()));
    for (const v1::Program::Input& given : message.inputs()) {
      program::Input& input =
          program_.inputs.emplace_back(program::Input{.label = given.label(),
                                                      .stored_name = given.stored_name(),
                                                      .has_exact_shape = given.exact_shape(),
                                                      .mark = MarkOf(given.mark())});
      if (!input.stored_name.empty()) TY_RETURN_IF_ERROR(CheckName(input.stored_name));
      if (!given.has_type()) continue;
      TY_ASSIGN_OR_RETURN(input.type, wire::FromWire(given.type()));
    }
    return absl::OkStatus();
  }

  absl::Status ReadResultNames(const v1::Program& message) {
    if (message.result_names().empty()) return InvalidArgument("the program has no result");
    // They must all fit in one reply, and be stored as one group.
    if (std::cmp_greater(message.result_names_size(), kMaxProgramResults))
      return InvalidArgument("a program has at most %d results, got %d", kMaxProgramResults,
                             message.result_names_size());
    absl::flat_hash_set<std::string_view> seen;
    for (const std::string& name : message.result_names()) {
      if (name.empty() || name.size() > kMaxResultNameBytes || !seen.insert(name).second) {
        return InvalidArgument("each result needs a name of its own, of at most %d bytes, got %s",
                               kMaxResultNameBytes, Quoted(name));
      }
      program_.result_names.push_back(name);
    }
    return absl::OkStatus();
  }

  absl::Status Read(const v1::Block& message, int depth, program::Block& block) {
    if (depth > program::kMaxNesting)
      return InvalidArgument("loops and branches may be nested at most %d deep",
                             program::kMaxNesting);
    statement_count_ += message.statements_size();
    if (statement_count_ > program::kMaxStatements) return TooLong();
    TY_RETURN_IF_ERROR(CheckListLength("parameters", message.parameters_size()));
    TY_RETURN_IF_ERROR(CheckListLength("results", message.results_size()));
    block.parameters.assign(message.parameters().begin(), message.parameters().end());
    for (const program::Slot slot : message.results()) block.results.push_back({slot});
    block.statements.reserve(message.statements_size());
    for (const v1::Statement& statement : message.statements()) {
      TY_RETURN_IF_ERROR(host_.stream().CancellationStatus());
      TY_RETURN_IF_ERROR(Read(statement, depth, block.statements.emplace_back()));
    }
    return absl::OkStatus();
  }

  absl::Status Read(const v1::Statement& message, int depth, program::Statement& statement) {
    using Kind = program::Statement::Kind;
    if (message.source() > program_.sources.size())
      return InvalidArgument("the program has no source %d", message.source());
    statement.source = message.source();
    TY_RETURN_IF_ERROR(
        program_.At(statement, CheckListLength("operands", message.operands_size())));
    TY_RETURN_IF_ERROR(program_.At(statement, CheckListLength("results", message.results_size())));
    for (const program::Slot slot : message.operands()) statement.operands.push_back({slot});
    statement.results.assign(message.results().begin(), message.results().end());
    const auto nest = [&](Kind kind, std::initializer_list<const v1::Block*> blocks) {
      statement.kind = kind;
      for (const v1::Block* block : blocks)
        TY_RETURN_IF_ERROR(Read(*block, depth + 1, statement.blocks.emplace_back()));
      return absl::OkStatus();
    };
    switch (message.kind_case()) {
      case v1::Statement::kOp: return program_.At(statement, ReadOp(message.op(), statement));
      case v1::Statement::kConstant:
        return program_.At(statement, ReadConstant(message.constant(), statement));
      case v1::Statement::kWhileLoop:
        return nest(Kind::kWhileLoop,
                    {&message.while_loop().condition(), &message.while_loop().body()});
      case v1::Statement::kCountedLoop:
        return nest(Kind::kCountedLoop, {&message.counted_loop().body()});
      case v1::Statement::kBranch:
        return nest(Kind::kBranch, {&message.branch().if_true(), &message.branch().if_false()});
      case v1::Statement::KIND_NOT_SET: break;
    }
    return program_.At(statement,
                       absl::UnimplementedError("a statement is empty, or newer than this server"));
  }

  static absl::Status ReadOp(const v1::Statement::Op& message, program::Statement& statement) {
    TY_ASSIGN_OR_RETURN(Attributes attributes, wire::FromWire(message.attributes()));
    TY_ASSIGN_OR_RETURN(statement.op, BoundOp::Create(message.name(), std::move(attributes),
                                                      statement.operands.size()));
    return absl::OkStatus();
  }

  absl::Status ReadConstant(const v1::Statement::Constant& message, program::Statement& statement) {
    TY_ASSIGN_OR_RETURN(const TensorType type, InlineType(message.tensor()));
    TY_ASSIGN_OR_RETURN(const Tensor tensor, host_.Allocate(type));
    CopyInlineElements(message.tensor(), type, tensor.host_data());
    const bool goes_to_accelerator =
        !message.on_host() && host_.streams().accelerator_device() != nullptr;
    constant_bytes_ += message.tensor().data().size();
    statement.kind = program::Statement::Kind::kConstant;
    statement.constant = program_.constants.size();
    program_.constants.push_back(goes_to_accelerator ? tensor.PlacedOn(Placement::kAccelerator)
                                                     : tensor);
    return absl::OkStatus();
  }

  program::Program& program_;
  const Executor& host_;
  std::size_t statement_count_ = 0;
  std::size_t constant_bytes_ = 0;
};

}  // namespace

absl::StatusOr<program::Program> DecodeProgram(std::span<const std::byte> bytes,
                                               const Executor& host) {
  TY_ASSIGN_OR_RETURN(const std::string_view encoded,
                      MessageIn({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  google::protobuf::Arena arena;
  v1::Program& message = *google::protobuf::Arena::Create<v1::Program>(&arena);
  GuardedInput input(encoded, arena, host.stream());
  const bool is_whole = message.ParseFromZeroCopyStream(&input);
  TY_RETURN_IF_ERROR(input.status());
  if (!is_whole) {
    return InvalidArgument(
        "the program is damaged, or its loops and branches are nested more than %d deep",
        program::kMaxNesting);
  }
  program::Program program;
  ProgramReader reader(program, host);
  TY_RETURN_IF_ERROR(reader.Read(message));
  // The arena holds the lists and attributes, but not the text of strings. The constants have been
  // charged already.
  program.bytes =
      static_cast<std::int64_t>(arena.SpaceUsed() + encoded.size() - reader.constant_bytes() +
                                (reader.statement_count() * sizeof(program::Statement)));
  return program;
}

}  // namespace tensoryard::server

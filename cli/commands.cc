#include "cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "cli/attribute_text.h"
#include "cli/printer.h"
#include "formats/array_files.h"
#include "formats/literal.h"
#include "formats/numbers.h"

namespace tensoryard::cli {
namespace {

using client::Array;
using client::Result;

constexpr std::string_view kUsagePayload = "tensoryard/usage";

absl::Status AsUsageError(absl::Status status) {
  if (!status.ok()) status.SetPayload(kUsagePayload, absl::Cord());
  return status;
}

// Names may be typed with their "@" or without.
std::string_view StoredName(std::string_view text) { return absl::StripPrefix(text, "@"); }

absl::StatusOr<HostArray> ReadOperand(const std::string& text) {
  std::error_code ignored;
  const bool is_literal = text.starts_with('[') || formats::ParseNumber(text).has_value();
  if (!is_literal || std::filesystem::exists(text, ignored)) return formats::ReadArray(text);
  absl::StatusOr<HostArray> literal = formats::ParseLiteral(text);
  if (!literal.ok()) return AsUsageError(WithContext(Quoted(text), literal.status()));
  return literal;
}

class CommandRunner {
 public:
  CommandRunner(const Invocation& invocation, const client::Session& session)
      : invocation_(invocation),
        session_(session),
        device_(invocation.device == "auto" ? "" : invocation.device),
        printer_(invocation.json ? JsonPrinter() : TextPrinter()) {}

  absl::Status RunOp() {
    TY_ASSIGN_OR_RETURN(const OpInfo op, FindOp(invocation_.name));
    const absl::StatusOr<Attributes> attributes = ReadAttributes(op, invocation_);
    TY_RETURN_IF_ERROR(AsUsageError(attributes.status()));
    std::vector<Array> operands;
    for (const std::string& text : invocation_.operands) {
      TY_ASSIGN_OR_RETURN(Array operand, Operand(text));
      operands.push_back(std::move(operand));
    }
    TY_ASSIGN_OR_RETURN(const std::vector<Result> results,
                        client::Call(op.name, operands, *attributes));
    TY_RETURN_IF_ERROR(Deliver(results, invocation_.output));
    if (op.name != "compress" || invocation_.output == "-") return absl::OkStatus();
    TY_ASSIGN_OR_RETURN(const TensorType original, operands[0].Type());
    TY_ASSIGN_OR_RETURN(const TensorType blob, results[0].array.Type());
    printer_->Compression(original, blob.byte_size());
    return absl::OkStatus();
  }

  absl::Status ListOps() {
    std::vector<OpInfo> ops(1);
    if (invocation_.name.empty()) {
      TY_ASSIGN_OR_RETURN(ops, session_.ListOps());
    } else {
      TY_ASSIGN_OR_RETURN(ops[0], FindOp(invocation_.name));
    }
    printer_->Ops(ops, /*in_detail=*/!invocation_.name.empty());
    return absl::OkStatus();
  }

  absl::Status ChangeNames(client::Change::Kind kind) {
    std::vector<client::Change> changes;
    for (std::size_t i = 0; i < invocation_.operands.size(); i += 2) {
      TY_ASSIGN_OR_RETURN(Array value, Operand(invocation_.operands[i + 1]));
      changes.push_back({.name = std::string(StoredName(invocation_.operands[i])),
                         .value = std::move(value),
                         .kind = kind,
                         .if_version = invocation_.if_version,
                         .keep_last = invocation_.keep_last,
                         .alpha = invocation_.alpha});
    }
    TY_ASSIGN_OR_RETURN(const auto stored, session_.Update(changes));
    printer_->Changed(stored);
    return absl::OkStatus();
  }

  absl::Status Get() {
    std::vector<client::Wanted> wanted;
    for (const std::string& name : invocation_.operands)
      wanted.push_back({.name = std::string(StoredName(name)), .after = invocation_.after});
    TY_ASSIGN_OR_RETURN(
        const std::vector<Array> arrays,
        session_.Load(wanted, std::chrono::duration<double>(invocation_.timeout_seconds)));
    std::vector<Result> results;
    for (std::size_t i = 0; i < arrays.size(); ++i)
      results.push_back({arrays.size() == 1 ? "result" : wanted[i].name, arrays[i]});
    return Deliver(results, invocation_.output);
  }

  absl::Status List() {
    TY_ASSIGN_OR_RETURN(const auto tensors, session_.List(StoredName(invocation_.name)));
    printer_->Tensors(tensors);
    return absl::OkStatus();
  }

  absl::Status Remove() {
    absl::Status first_error;
    for (const std::string& name : invocation_.operands)
      first_error.Update(session_.Delete(StoredName(name)));
    return first_error;
  }

  absl::Status Info(const std::string& address) {
    TY_ASSIGN_OR_RETURN(const client::ServerInfo info, session_.GetServerInfo());
    TY_ASSIGN_OR_RETURN(const client::Stats stats, session_.GetStats());
    printer_->Info(address, info, stats);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<OpInfo> FindOp(const std::string& name) const {
    TY_ASSIGN_OR_RETURN(const std::vector<OpInfo> ops, session_.ListOps());
    if (const auto op = std::ranges::find(ops, name, &OpInfo::name); op != ops.end()) return *op;
    return AsUsageError(NotFound("there is no op %s; 'tensoryard ops' lists them", Quoted(name)));
  }

  absl::StatusOr<Array> Operand(const std::string& text) const {
    if (!text.starts_with('@')) {
      TY_ASSIGN_OR_RETURN(const HostArray array, ReadOperand(text));
      return session_.Put(array, device_);
    }
    TY_ASSIGN_OR_RETURN(Array stored, session_.Load(StoredName(text)));
    if (device_.empty()) return stored;
    TY_ASSIGN_OR_RETURN(const auto moved,
                        client::Call("to_device", {&stored, 1}, {{"device", device_}}));
    return moved[0].array;
  }

  absl::Status Deliver(const std::vector<Result>& results, const std::string& target) {
    if (target.empty()) return printer_->Values(results);
    TY_RETURN_IF_ERROR(target.starts_with('@') ? Store(results, StoredName(target))
                                               : Write(results, target));
    return target == "-" ? absl::OkStatus() : printer_->Saved(results, target);
  }

  absl::Status Store(const std::vector<Result>& results, std::string_view name) const {
    std::vector<client::Change> changes;
    for (const Result& result : results) {
      changes.push_back(
          {.name = results.size() == 1 ? std::string(name) : absl::StrCat(name, "/", result.name),
           .value = result.array});
    }
    return session_.Update(changes).status();
  }

  static absl::Status Write(const std::vector<Result>& results, const std::string& path) {
    TY_ASSIGN_OR_RETURN(const formats::Format format, formats::FormatForWriting(path));
    if (results.size() > 1 && format != formats::Format::kNpz) {
      return AsUsageError(InvalidArgument(
          "there are %d results (%s), and %s holds one; use .npz or @NAME", results.size(),
          absl::StrJoin(results, ", ", [](std::string* out, const Result& r) { *out += r.name; }),
          Quoted(path)));
    }
    std::vector<formats::NamedArray> arrays;
    for (const auto& [name, array] : results) {
      TY_ASSIGN_OR_RETURN(const TensorType type, array.Type());
      TY_RETURN_IF_ERROR(formats::CheckWritable(format, type));
      arrays.push_back({.name = name});
      TY_ASSIGN_OR_RETURN(arrays.back().array, array.Get());
    }
    return formats::WriteArrays(arrays, path);
  }

  const Invocation& invocation_;
  const client::Session& session_;
  const std::string device_;
  const std::unique_ptr<Printer> printer_;
};

}  // namespace

absl::Status CheckUsage(const Invocation& invocation) {
  const std::string& output = invocation.output;
  if (std::ranges::count(invocation.operands, "-") > 1) {
    return AsUsageError(InvalidArgument("only one operand can come from standard input"));
  }
  if (invocation.changes_names() && invocation.operands.size() % 2 != 0) {
    return AsUsageError(InvalidArgument("each NAME needs a FILE, and %s has none",
                                        Quoted(invocation.operands.back())));
  }
  const bool stores = invocation.changes_names() || output.starts_with('@');
  if (invocation.local && stores) {
    return AsUsageError(InvalidArgument(
        "a --local server stops after this command, and what is stored would be lost; "
        "start tensoryard-server instead"));
  }
  if (output == "-" && isatty(STDOUT_FILENO) != 0) {
    return AsUsageError(InvalidArgument("-o - writes binary .npy; send it to a pipe or a file"));
  }
  return output.empty() || stores ? absl::OkStatus()
                                  : AsUsageError(formats::FormatForWriting(output).status());
}

absl::Status RunCommand(const Invocation& invocation, const client::Session& session,
                        const std::string& address) {
  CommandRunner runner(invocation, session);
  switch (invocation.command) {
    case Invocation::Command::kOp: return runner.RunOp();
    case Invocation::Command::kOps: return runner.ListOps();
    case Invocation::Command::kPut: return runner.ChangeNames(client::Change::Kind::kStore);
    case Invocation::Command::kAppend: return runner.ChangeNames(client::Change::Kind::kAppend);
    case Invocation::Command::kAccumulate:
      return runner.ChangeNames(client::Change::Kind::kAccumulate);
    case Invocation::Command::kGet: return runner.Get();
    case Invocation::Command::kList: return runner.List();
    case Invocation::Command::kRemove: return runner.Remove();
    case Invocation::Command::kInfo: break;
  }
  return runner.Info(address);
}

bool IsUsageError(const absl::Status& status) {
  return status.GetPayload(kUsagePayload).has_value();
}

}  // namespace tensoryard::cli

#include "cli/commands.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "cli/attribute_text.h"
#include "cli/delivery.h"
#include "cli/name_commands.h"
#include "cli/operands.h"
#include "cli/printer.h"
#include "cli/sparse_operands.h"
#include "cli/spectrum.h"
#include "cli/terminal.h"
#include "cli/top.h"
#include "cli/usage.h"
#include "cli/whole_files.h"
#include "engine/core/suggestion.h"
#include "formats/output_file.h"

namespace tensoryard::cli {
namespace {

using client::Array;
using client::Result;

bool ComparesCodecs(const Invocation& invocation) {
  return invocation.name == "compress" &&
         std::ranges::count(invocation.attributes,
                            std::pair<std::string, std::string>("codec", "all")) > 0;
}

bool MayConvertWholeFile(const Invocation& invocation) {
  if (invocation.name != "convert" || invocation.operands.size() != 1) return false;
  if (invocation.output.empty() || invocation.output.starts_with('@')) return false;
  const absl::StatusOr<formats::Destination> destination = DestinationOf(invocation);
  return destination.ok() && destination->holds_several();
}

absl::Status WriteText(const std::string& path, std::string_view text) {
  const auto write = [&] {
    TY_ASSIGN_OR_RETURN(const auto file, formats::OutputFile::Create(path));
    TY_RETURN_IF_ERROR(file->Write(text));
    return file->Commit();
  };
  const absl::Status status = write();
  return status.ok() ? status : WithContext(Quoted(path), status);
}

class CommandRunner {
 public:
  CommandRunner(const Invocation& invocation, const client::Session& session)
      : invocation_(invocation),
        session_(session),
        reader_(invocation, session),
        printer_(invocation.json ? JsonPrinter() : TextPrinter()) {}

  absl::Status RunOp() {
    TY_ASSIGN_OR_RETURN(const OpInfo op, FindOp(invocation_.name));
    const absl::StatusOr<Attributes> attributes = ReadAttributes(op, invocation_);
    TY_RETURN_IF_ERROR(AsUsageError(attributes.status()));
    if (MayConvertWholeFile(invocation_)) {
      return reader_.ReadWhole(
          invocation_.operands[0],
          [&](const auto& group) { return ConvertGroup(group, *attributes, reader_, *printer_); },
          [&](Array array) { return RunOpOn(op, {std::move(array)}, *attributes); });
    }
    TY_ASSIGN_OR_RETURN(std::vector<Array> operands, ReadOperands());
    return RunOpOn(op, std::move(operands), *attributes);
  }

  absl::Status RunOpOn(const OpInfo& op, std::vector<Array> operands,
                       const Attributes& attributes) {
    TY_ASSIGN_OR_RETURN(const bool has_sparse, HasSparse(operands));
    if (has_sparse) return RunOpOnSparse(op.name, operands, attributes);
    if (invocation_.centers) {
      TY_ASSIGN_OR_RETURN(operands[0], Centered(std::move(operands[0])));
    }
    if (ComparesCodecs(invocation_)) {
      TY_ASSIGN_OR_RETURN(const auto trials, TryAllCodecs(session_, operands[0], attributes));
      printer_->Codecs(trials);
      return absl::OkStatus();
    }
    TY_ASSIGN_OR_RETURN(const std::vector<Result> results,
                        Traced([&] { return client::Call(op.name, operands, attributes); }));
    TY_RETURN_IF_ERROR(Deliver(results, invocation_, session_, *printer_));
    if (op.name == "svd" || op.name == "truncated_svd") return ShowSpectrum(operands[0], results);
    if (op.name != "compress" || !talks_to_people()) return absl::OkStatus();
    TY_ASSIGN_OR_RETURN(const CodecTrial trial, TryCodec(session_, operands[0], attributes));
    printer_->Codecs({&trial, 1});
    return absl::OkStatus();
  }

  absl::Status CallProgram() {
    TY_ASSIGN_OR_RETURN(const std::vector<Array> operands, ReadOperands());
    std::vector<std::string> marks(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      TY_ASSIGN_OR_RETURN(marks[i], reader_.QuantizedAttrs(invocation_.operands[i], operands[i]));
      TY_ASSIGN_OR_RETURN(const auto sparse, client::SparseLayoutOf(operands[i]));
      if (sparse) marks[i] = sparse->Marked("");
    }
    const absl::StatusOr<std::vector<Result>> results = Traced([&] {
      return session_.CallProgram(StoredName(invocation_.name), {operands.begin(), operands.end()},
                                  marks);
    });
    if (!results.ok()) return SuggestingName(results.status(), session_, {&invocation_.name, 1});
    return Deliver(*results, invocation_, session_, *printer_);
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

  absl::Status Info(const std::string& address) {
    TY_ASSIGN_OR_RETURN(const client::ServerInfo info, session_.GetServerInfo());
    TY_ASSIGN_OR_RETURN(const client::Stats stats, session_.GetStats(/*in_detail=*/true));
    printer_->Info(address, info, stats);
    return absl::OkStatus();
  }

 private:
  bool talks_to_people() const {
    return !invocation_.json && !invocation_.quiet && invocation_.output != "-";
  }

  absl::Status RunOpOnSparse(const std::string& op, std::span<const Array> operands,
                             Attributes attributes) {
    if (invocation_.centers) attributes.emplace_back("center", true);
    TY_ASSIGN_OR_RETURN(std::vector<Result> results,
                        Traced([&] { return CallWithSparse(op, operands, attributes); }));
    if (op != "truncated_svd") return Deliver(results, invocation_, session_, *printer_);
    TY_ASSIGN_OR_RETURN(const HostArray residual, results.back().array.Get());
    results.pop_back();
    TY_RETURN_IF_ERROR(Deliver(results, invocation_, session_, *printer_));
    if (const double reached = residual.as<double>()[0]; reached > 1e-6) {
      reader_.Note(absl::StrFormat(
          "the singular values lie close together, and it stopped at a residual of %.2g; each is "
          "within that share of a true one, and more --iterations would come nearer",
          reached));
    }
    return ShowSpectrum(operands[0], results);
  }

  absl::StatusOr<std::vector<Array>> ReadOperands() {
    std::vector<Array> operands;
    for (const std::string& text : invocation_.operands) {
      const OperandRole role = invocation_.command == Invocation::Command::kOp
                                   ? RoleOf(invocation_.name, operands.size())
                                   : OperandRole::kAny;
      TY_ASSIGN_OR_RETURN(Array operand,
                          reader_.Read(text, role, SparseFilesFor(invocation_, operands.size())));
      operands.push_back(std::move(operand));
    }
    return operands;
  }

  // Makes the call, and writes its times where --trace says.
  absl::StatusOr<std::vector<Result>> Traced(
      absl::FunctionRef<absl::StatusOr<std::vector<Result>>()> call) const {
    if (invocation_.trace_file.empty()) return call();
    TY_RETURN_IF_ERROR(session_.StartProfile());
    TY_ASSIGN_OR_RETURN(std::vector<Result> results, call());
    TY_ASSIGN_OR_RETURN(const client::Profile profile, session_.StopProfile());
    TY_RETURN_IF_ERROR(WriteText(invocation_.trace_file, profile.trace_json));
    return results;
  }

  absl::StatusOr<OpInfo> FindOp(const std::string& name) const {
    TY_ASSIGN_OR_RETURN(const std::vector<OpInfo> ops, session_.ListOps());
    if (const auto op = std::ranges::find(ops, name, &OpInfo::name); op != ops.end()) return *op;
    std::vector<std::string> names(ops.size());
    std::ranges::transform(ops, names.begin(), &OpInfo::name);
    return AsUsageError(NotFound("there is no op %s ('tensoryard ops' lists them)%s", Quoted(name),
                                 DidYouMean(name, names)));
  }

  absl::Status ShowSpectrum(const Array& matrix, const std::vector<Result>& results) const {
    TY_ASSIGN_OR_RETURN(const TensorType type, matrix.Type());
    TY_ASSIGN_OR_RETURN(const auto sparse, client::SparseLayoutOf(matrix));
    const bool is_matrix = type.rank() == 2 || sparse;
    const bool draws_bars = talks_to_people() && isatty(STDOUT_FILENO) != 0 && is_matrix;
    if (!draws_bars && invocation_.plot_file.empty()) return absl::OkStatus();
    if (!is_matrix) return InvalidArgument("--plot needs one matrix, got %v", type);
    const Array& s = results[results.size() / 2].array;
    TY_ASSIGN_OR_RETURN(
        const Spectrum spectrum,
        sparse ? SparseSpectrumOf(matrix, *sparse, invocation_.centers, s) : SpectrumOf(matrix, s));
    if (draws_bars)
      absl::PrintF("\n%s", SpectrumAsBars(spectrum, SizeOfTerminal(STDOUT_FILENO).columns));
    return invocation_.plot_file.empty()
               ? absl::OkStatus()
               : WriteText(invocation_.plot_file, SpectrumAsSvg(spectrum));
  }

  const Invocation& invocation_;
  const client::Session& session_;
  OperandReader reader_;
  const std::unique_ptr<Printer> printer_;
};

absl::Status CheckOutput(const Invocation& invocation) {
  const std::string& output = invocation.output;
  if (ComparesCodecs(invocation) && !output.empty())
    return InvalidArgument("--codec all only compares, and takes no -o");
  if (!invocation.plot_file.empty() && !absl::EndsWithIgnoreCase(invocation.plot_file, ".svg")) {
    return InvalidArgument("--plot draws SVG, and %s does not end in .svg",
                           Quoted(invocation.plot_file));
  }
  if (output.empty() || output.starts_with('@')) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const formats::Destination destination, DestinationOf(invocation));
  if (output == "-" && !destination.is_text() && isatty(STDOUT_FILENO) != 0) {
    return InvalidArgument("-o - writes binary; send it to a pipe or a file, or pass --format csv");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckUsage(const Invocation& invocation) {
  const auto is_piped = [](const std::string& text) {
    return text == "-" || text.starts_with("-:");
  };
  if (std::ranges::count_if(invocation.operands, is_piped) > 1) {
    return AsUsageError(InvalidArgument("only one operand can come from standard input"));
  }
  TY_RETURN_IF_ERROR(AsUsageError(CheckNameUsage(invocation)));
  if (invocation.local && (invocation.changes_names() || invocation.output.starts_with('@'))) {
    return AsUsageError(InvalidArgument(
        "a --local server stops after this command, and what is stored would be lost; "
        "start tensoryard-server instead"));
  }
  const auto is_raw = [](const std::string& text) {
    return formats::IsRaw(text, /*has_shape=*/true);
  };
  if (!invocation.shapes.empty() && std::ranges::none_of(invocation.operands, is_raw)) {
    return AsUsageError(
        InvalidArgument("--shape is for raw binary; 'tensoryard op reshape' changes other shapes"));
  }
  return AsUsageError(CheckOutput(invocation));
}

absl::Status RunCommand(const Invocation& invocation, const client::Session& session,
                        const std::string& address) {
  CommandRunner runner(invocation, session);
  switch (invocation.command) {
    case Invocation::Command::kOp: return runner.RunOp();
    case Invocation::Command::kCall: return runner.CallProgram();
    case Invocation::Command::kOps: return runner.ListOps();
    case Invocation::Command::kTop: return RunTop(invocation, session, address);
    case Invocation::Command::kInfo: return runner.Info(address);
    default: return RunNameCommand(invocation, session);
  }
}

}  // namespace tensoryard::cli

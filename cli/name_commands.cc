#include "cli/name_commands.h"

#include <algorithm>

#include "cli/delivery.h"
#include "cli/index_text.h"
#include "cli/operands.h"
#include "cli/printer.h"
#include "cli/sparse_operands.h"
#include "cli/whole_files.h"
#include "engine/core/marks.h"

namespace tensoryard::cli {
namespace {

class NameCommandRunner {
 public:
  using Change = client::Change;

  NameCommandRunner(const Invocation& invocation, const client::Session& session)
      : invocation_(invocation),
        session_(session),
        reader_(invocation, session),
        printer_(invocation.json ? JsonPrinter() : TextPrinter()) {}

  // For the commands that take pairs of a name and an operand.
  absl::Status Write(Change::Kind kind) {
    TY_ASSIGN_OR_RETURN(const Change model, ChangeByOptions(kind));
    std::vector<Change> changes;
    std::vector<std::string> prefixes;
    for (std::size_t i = 0; i < invocation_.operands.size(); i += 2) {
      Change change = model;
      change.name = StoredName(invocation_.operands[i]);
      const std::string& operand = invocation_.operands[i + 1];
      const auto add_one = [&](client::Array array) {
        changes.emplace_back(change).value = std::move(array);
        return absl::OkStatus();
      };
      const auto add_all = [&](const formats::InputGroup& group) {
        if (std::ranges::count(prefixes, change.name) == 0) prefixes.push_back(change.name);
        return AddChanges(group, change, reader_, changes);
      };
      if (change.name.ends_with('/')) {
        TY_RETURN_IF_ERROR(reader_.ReadWhole(operand, add_all, add_one));
      } else {
        TY_ASSIGN_OR_RETURN(
            const client::Array value,
            reader_.Read(operand, OperandRole::kAny, SparseFilesFor(invocation_, 0)));
        TY_ASSIGN_OR_RETURN(const std::string source, reader_.QuantizedAttrs(operand, value));
        if (!source.empty()) {
          if (kind == Change::Kind::kAccumulate)
            return TypeError("%s is %s, and cannot be added", Quoted(operand),
                             DescribeMark(source));
          change.attrs = WithMark(change.attrs.value_or(""), kQuantizedMark,
                                  MarkedNumbers(source, kQuantizedMark));
        }
        changes.emplace_back(change).value = value;
      }
    }
    TY_RETURN_IF_ERROR(Update(changes));
    if (kind != Change::Kind::kStore || invocation_.quiet) return absl::OkStatus();
    for (const std::string& prefix : prefixes) NoteOtherNames(prefix, changes, session_);
    return absl::OkStatus();
  }

  absl::Status RemoveRows() {
    TY_ASSIGN_OR_RETURN(const Change model, ChangeByOptions(Change::Kind::kRemoveRows));
    std::vector<Change> changes;
    for (const std::string& name : invocation_.operands)
      changes.emplace_back(model).name = StoredName(name);
    return Update(changes);
  }

  absl::Status Rename() {
    TY_ASSIGN_OR_RETURN(Change change, ChangeByOptions(Change::Kind::kRename));
    change.name = StoredName(invocation_.operands[0]);
    change.new_name = StoredName(invocation_.operands[1]);
    return Update({change});
  }

  absl::Status Get() {
    TY_ASSIGN_OR_RETURN(LoadedNames loaded, Load());
    TY_ASSIGN_OR_RETURN(const Change part, ChangeByOptions(Change::Kind::kAssign));
    for (client::Result& result : loaded.arrays) {
      if (part.rows || !part.index.empty())
        TY_RETURN_IF_ERROR(RefuseSparse("--rows and --index", result.array));
      if (part.rows) {
        TY_ASSIGN_OR_RETURN(result.array, Rows(result.array, *part.rows));
      } else if (!part.index.empty()) {
        TY_ASSIGN_OR_RETURN(result.array, client::Index(result.array, part.index));
      }
    }
    return Deliver(loaded.arrays, invocation_, session_, *printer_, loaded.metadata);
  }

  absl::Status List() {
    TY_ASSIGN_OR_RETURN(const auto tensors, session_.List(StoredName(invocation_.name)));
    printer_->Tensors(tensors);
    return absl::OkStatus();
  }

  absl::Status Remove() {
    if (invocation_.prefix) {
      const std::string_view prefix = StoredName(*invocation_.prefix);
      TY_ASSIGN_OR_RETURN(const std::int64_t count, session_.DeleteAll(prefix));
      return count > 0 ? absl::OkStatus() : NotFound("no name starts with %s", Quoted(prefix));
    }
    absl::Status first_error;
    for (const std::string& name : invocation_.operands)
      first_error.Update(SuggestingName(session_.Delete(StoredName(name)), session_, {&name, 1}));
    return first_error;
  }

 private:
  // All of a change but its names and its value.
  absl::StatusOr<Change> ChangeByOptions(Change::Kind kind) {
    Change change = {.kind = kind,
                     .if_version = invocation_.if_version,
                     .keep_last = invocation_.keep_last,
                     .alpha = invocation_.alpha,
                     .attrs = invocation_.attrs};
    if (invocation_.ttl_seconds) change.ttl.emplace(*invocation_.ttl_seconds);
    const std::optional<std::string> text =
        invocation_.index ? invocation_.index : invocation_.rows;
    if (!text) return change;
    if (auto index = ParseIndex(*text)) {
      change.index = *std::move(index);
      return change;
    }
    // --dtype and the options for tables are meant for the values.
    const Invocation plain = {.device = invocation_.device, .quiet = invocation_.quiet};
    TY_ASSIGN_OR_RETURN(change.rows, OperandReader(plain, session_).Read(*text));
    return change;
  }

  static absl::StatusOr<client::Array> Rows(const client::Array& array, client::Array rows) {
    TY_ASSIGN_OR_RETURN(const TensorType type, rows.Type());
    if (type.dtype == DType::kBool) {
      TY_ASSIGN_OR_RETURN(const TensorType whole, array.Type());
      if (whole.rank() == 0 || type.shape != Shape{whole.shape[0]})
        return InvalidArgument("a mask of shape %s does not fit %v", FormatShape(type.shape),
                               whole);
      TY_ASSIGN_OR_RETURN(rows, Apply("nonzero", rows));
      TY_ASSIGN_OR_RETURN(rows, client::Index(rows, {client::Slice::At(0)}));
    }
    TY_ASSIGN_OR_RETURN(const auto results, client::Call("take", {array, rows}));
    return results[0].array;
  }

  absl::Status Update(std::vector<Change> changes) {
    TY_RETURN_IF_ERROR(MarkSparse(changes));
    const auto stored = session_.Update(changes);
    std::vector<std::string> names(changes.size());
    std::ranges::transform(changes, names.begin(), &Change::name);
    if (!stored.ok()) return SuggestingName(stored.status(), session_, names);
    printer_->Changed(*stored);
    return absl::OkStatus();
  }

  absl::StatusOr<LoadedNames> Load() const {
    std::vector<client::Wanted> wanted;
    wanted.reserve(invocation_.operands.size());
    for (const std::string& name : invocation_.operands)
      wanted.push_back({.name = std::string(StoredName(name)), .after = invocation_.after});
    const auto arrays =
        session_.Load(wanted, std::chrono::duration<double>(invocation_.timeout_seconds));
    // A name may itself end in a slash, and then it comes first.
    if (absl::IsNotFound(arrays.status()) && wanted.size() == 1 && wanted[0].name.ends_with('/')) {
      TY_ASSIGN_OR_RETURN(LoadedNames all,
                          LoadPrefix(wanted[0].name, invocation_.keeps_metadata, session_));
      if (all.arrays.empty()) return NotFound("no name starts with %s", Quoted(wanted[0].name));
      return all;
    }
    if (!arrays.ok()) return SuggestingName(arrays.status(), session_, invocation_.operands);
    if (wanted.size() == 1 && wanted[0].name.ends_with('/')) {
      TY_ASSIGN_OR_RETURN(const auto names, session_.List(wanted[0].name));
      if (names.size() > 1) {
        absl::FPrintF(stderr,
                      "tensoryard: %s is itself a name, so this leaves out the %d that start with "
                      "it; rename it to get them\n",
                      Quoted(wanted[0].name), names.size() - 1);
      }
    }
    std::vector<client::Result> results;
    results.reserve(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i)
      results.push_back({wanted.size() == 1 ? "result" : wanted[i].name, (*arrays)[i]});
    return LoadedNames{.arrays = std::move(results)};
  }

  const Invocation& invocation_;
  const client::Session& session_;
  OperandReader reader_;
  const std::unique_ptr<Printer> printer_;
};

}  // namespace

absl::Status CheckNameUsage(const Invocation& invocation) {
  using enum Invocation::Command;
  if (invocation.changes_names() && invocation.operands.size() % 2 != 0) {
    return InvalidArgument("each NAME needs a FILE, and %s has none",
                           Quoted(invocation.operands.back()));
  }
  if (invocation.command == kAssign && !invocation.index && !invocation.rows)
    return InvalidArgument("assign needs --index or --rows; 'tensoryard put' replaces it all");
  if (invocation.command == kRemoveRows && !invocation.rows)
    return InvalidArgument("remove-rows needs --rows");
  if (invocation.command == kRemove && invocation.operands.empty() && !invocation.prefix)
    return InvalidArgument("rm needs a NAME or --prefix");
  const bool copies = invocation.command == kBackup || invocation.command == kRestore;
  if (copies && invocation.local && !invocation.check_only)
    return InvalidArgument(
        "a --local server starts empty and stops after this command; start tensoryard-server "
        "instead");
  // An unset variable in a script must not delete everything.
  if (invocation.command == kRemove && invocation.prefix && StoredName(*invocation.prefix).empty())
    return InvalidArgument("--prefix is empty, and so would delete every name");
  if (invocation.index && !ParseIndex(*invocation.index)) {
    return InvalidArgument("--index takes integers and slices, such as 7,100:200,::2, got %s",
                           Quoted(*invocation.index));
  }
  if (const auto rows = ParseIndex(invocation.rows.value_or("")); rows && rows->size() > 1) {
    return InvalidArgument("--rows takes a list in brackets, such as [3,17], got %s",
                           Quoted(invocation.rows.value_or("")));
  }
  return absl::OkStatus();
}

absl::Status RunNameCommand(const Invocation& invocation, const client::Session& session) {
  using Kind = client::Change::Kind;
  NameCommandRunner runner(invocation, session);
  switch (invocation.command) {
    case Invocation::Command::kPut: return runner.Write(Kind::kStore);
    case Invocation::Command::kAppend: return runner.Write(Kind::kAppend);
    case Invocation::Command::kAccumulate: return runner.Write(Kind::kAccumulate);
    case Invocation::Command::kAssign: return runner.Write(Kind::kAssign);
    case Invocation::Command::kRemoveRows: return runner.RemoveRows();
    case Invocation::Command::kRename: return runner.Rename();
    case Invocation::Command::kGet: return runner.Get();
    case Invocation::Command::kRemove: return runner.Remove();
    default: return runner.List();
  }
}

}  // namespace tensoryard::cli

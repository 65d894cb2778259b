#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/array_text.h"
#include "cli/printer.h"
#include "cli/terminal.h"
#include "client/sparse.h"
#include "engine/core/byte_units.h"
#include "engine/core/marks.h"

namespace tensoryard::cli {
namespace {

void PrintTable(const Table& rows, std::string_view indent = "") {
  absl::PrintF("%s", FormatTable(rows, indent));
}

std::string TimeLeft(const client::StoredTensor& tensor) {
  if (!tensor.expires_at) return "-";
  const std::chrono::duration<double> left = *tensor.expires_at - std::chrono::system_clock::now();
  return FormatAge(std::max(left.count(), 0.0));
}

// On one short line. --json gives them whole.
std::string AbridgedAttrs(std::string attrs) {
  constexpr std::size_t kMostShown = 60;
  std::ranges::replace_if(attrs, absl::ascii_iscntrl, ' ');
  if (attrs.size() <= kMostShown) return attrs.empty() ? "-" : attrs;
  std::size_t end = kMostShown;
  const auto continues_a_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (continues_a_character(attrs[end])) --end;
  return attrs.substr(0, end) + "...";
}

std::string Described(const TensorType& type, const std::optional<SparseLayout>& sparse) {
  return sparse ? sparse->Describe() : absl::StrCat(type);
}

// A sparse matrix's mark is shown in the other columns.
std::string ShownAttrs(const client::StoredTensor& tensor) {
  return client::SparseLayoutOf(tensor) ? WithoutMark(tensor.attrs) : tensor.attrs;
}

std::string SpeedOf(const CodecTrial& trial, double seconds) {
  return FormatRate(static_cast<double>(trial.original_bytes) / std::max(seconds, 1e-9));
}

void DescribeTrial(const CodecTrial& trial) {
  const std::string error = trial.largest_error == 0
                                ? "no error"
                                : absl::StrFormat("largest error %.3g, relative error %.3g",
                                                  trial.largest_error, trial.relative_error);
  absl::PrintF("%s to %s, a ratio of %.2f; packs at %s, unpacks at %s; %s\n",
               FormatBytes(trial.original_bytes), FormatBytes(trial.blob_bytes), trial.ratio(),
               SpeedOf(trial, trial.compress_seconds), SpeedOf(trial, trial.decompress_seconds),
               error);
}

std::string Signature(const OpInfo& op) {
  return absl::StrCat(op.name, "(", absl::StrJoin(op.operands, ", "), ") -> ",
                      absl::StrJoin(op.results, ", "));
}

class ForPeople final : public Printer {
  absl::Status Values(std::span<const client::Result> results) override {
    // Nothing is printed unless all of it can be.
    std::vector<std::string> blocks;
    for (const auto& [name, array] : results) {
      TY_ASSIGN_OR_RETURN(const TensorType type, array.Type());
      TY_ASSIGN_OR_RETURN(const std::string values, ArrayAsText(array));
      const std::string label = name == "result" ? "" : name + ": ";
      blocks.push_back(type.rank() == 0 ? label + values
                                        : absl::StrFormat("%s%v\n%s", label, type, values));
    }
    absl::PrintF("%s\n", absl::StrJoin(blocks, "\n\n"));
    return absl::OkStatus();
  }

  void Saved(std::span<const formats::OutputArray> results, std::string_view target) override {
    for (const formats::OutputArray& result : results) {
      const std::string_view joint = target.starts_with('@') ? "/" : ":";
      absl::PrintF("%s: %s\n",
                   results.size() == 1
                       ? std::string(target)
                       : absl::StrCat(target, joint, absl::Utf8SafeCEscape(result.name)),
                   Described(result.type, result.sparse));
    }
  }

  void Codecs(std::span<const CodecTrial> trials) override {
    if (trials.size() == 1) return DescribeTrial(trials[0]);
    Table rows = {{"CODEC", "SIZE", "RATIO", "PACKS", "UNPACKS", "LARGEST ERROR", "RELATIVE"}};
    for (const CodecTrial& trial : trials) {
      if (!trial.refusal.empty()) {
        rows.push_back({trial.codec, trial.refusal});
        continue;
      }
      rows.push_back(
          {absl::StrCat(trial.codec, " ", trial.setting), FormatBytes(trial.blob_bytes),
           absl::StrFormat("%.2f", trial.ratio()), SpeedOf(trial, trial.compress_seconds),
           SpeedOf(trial, trial.decompress_seconds), absl::StrFormat("%.3g", trial.largest_error),
           absl::StrFormat("%.3g", trial.relative_error)});
    }
    PrintTable(rows);
  }

  void Changed(std::span<const client::StoredTensor> tensors) override {
    for (const client::StoredTensor& tensor : tensors)
      absl::PrintF("@%s: %s, version %d\n", tensor.name,
                   Described(tensor.type, client::SparseLayoutOf(tensor)), tensor.version);
  }

  void Tensors(std::span<const client::StoredTensor> tensors) override {
    if (tensors.empty()) return;
    Table rows = {{"NAME", "DTYPE", "SHAPE", "SIZE", "PLACE", "VERSION", "AGE"}};
    const bool has_ttl =
        std::ranges::any_of(tensors, [](auto& x) { return x.expires_at.has_value(); });
    const bool has_attrs =
        std::ranges::any_of(tensors, [](auto& x) { return !ShownAttrs(x).empty(); });
    if (has_ttl) rows[0].emplace_back("TTL");
    if (has_attrs) rows[0].emplace_back("ATTRS");
    for (const client::StoredTensor& tensor : tensors) {
      const std::chrono::duration<double> age = std::chrono::system_clock::now() - tensor.stored_at;
      const std::optional<SparseLayout> sparse = client::SparseLayoutOf(tensor);
      const TensorType type = sparse ? sparse->type() : tensor.type;
      rows.push_back({tensor.name, absl::StrCat(sparse ? "sparse " : "", type.dtype),
                      FormatShape(type.shape), FormatBytes(tensor.type.byte_size()),
                      tensor.needs_disk ? "disk" : tensor.device, absl::StrCat(tensor.version),
                      FormatAge(age.count())});
      if (has_ttl) rows.back().push_back(TimeLeft(tensor));
      if (has_attrs) rows.back().push_back(AbridgedAttrs(ShownAttrs(tensor)));
    }
    PrintTable(rows);
  }

  void Ops(std::span<const OpInfo> ops, bool in_detail) override {
    Table rows;
    for (const OpInfo& op : ops) rows.push_back({Signature(op), op.summary});
    PrintTable(rows);
    if (!in_detail) return;
    rows.clear();
    for (const AttributeSpec& spec : ops[0].attributes) {
      const std::string otherwise = spec.default_value ? "= " + FormatAttribute(*spec.default_value)
                                    : spec.required    ? "required"
                                                       : "optional";
      rows.push_back({spec.name, std::string(Name(spec.type)), otherwise, spec.summary});
    }
    PrintTable(rows, "  ");
    if (!ops[0].host_note.empty()) absl::PrintF("%s\n", ops[0].host_note);
  }

  void Info(std::string_view address, const client::ServerInfo& info,
            const client::Stats& stats) override {
    Table rows = {{"server", absl::StrFormat("tensoryard %s at %s, up %s", info.version, address,
                                             FormatAge(stats.uptime_seconds))}};
    rows.push_back({"tenant", info.tenant + (info.read_only ? ", read-only" : "")});
    for (const std::string& share : info.shares) rows.push_back({"shared", Quoted(share)});
    for (const auto& device : info.devices) rows.push_back({device.name, device.description});
    for (const auto& memory : stats.memory) {
      rows.push_back(
          {memory.device + " memory",
           absl::StrFormat("%s of %s in use, %s at most; %s cached", FormatBytes(memory.used_bytes),
                           FormatBytes(memory.limit_bytes), FormatBytes(memory.peak_bytes),
                           FormatBytes(memory.cached_bytes))});
    }
    rows.push_back(
        {"sessions", absl::StrFormat("%d, with %d handles and %d queued commands", stats.sessions,
                                     stats.handles, stats.queued_commands)});
    rows.push_back(
        {"stored tensors",
         absl::StrFormat("%d, of %s, %s", stats.stored_tensors, FormatBytes(stats.stored_bytes),
                         info.durable ? "on disk" : "in memory only")});
    if (stats.disk_quota_bytes > 0) {
      rows.push_back(
          {"disk quota", absl::StrFormat("%s of %s in use", FormatBytes(stats.disk_used_bytes),
                                         FormatBytes(stats.disk_quota_bytes))});
    }
    rows.push_back({"ops run", absl::StrCat(stats.ops_run)});
    rows.push_back(
        {"transfers", absl::StrFormat("%s received, %s sent", FormatBytes(stats.bytes_received),
                                      FormatBytes(stats.bytes_sent))});
    for (const auto& copies : stats.copies) {
      if (copies.bytes == 0) continue;
      rows.push_back(
          {absl::StrReplaceAll(copies.direction, {{"_", " "}}),
           absl::StrFormat("%s copied in %.3f s", FormatBytes(copies.bytes), copies.seconds)});
    }
    PrintTable(rows);
  }
};

}  // namespace

std::unique_ptr<Printer> TextPrinter() { return std::make_unique<ForPeople>(); }

}  // namespace tensoryard::cli

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/array_text.h"
#include "cli/printer.h"
#include "client/sparse.h"
#include "engine/core/marks.h"

namespace tensoryard::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json TypeJson(const TensorType& type) {
  return {{"dtype", Name(type.dtype)}, {"shape", IntList(type.shape.begin(), type.shape.end())}};
}

Json TypeJson(const TensorType& type, const std::optional<SparseLayout>& sparse) {
  Json json = TypeJson(sparse ? sparse->type() : type);
  if (sparse) json["nnz"] = sparse->entries;
  return json;
}

Json AttributeJson(const AttributeSpec& spec) {
  Json json = {{"name", spec.name},
               {"type", Name(spec.type)},
               {"required", spec.required},
               {"neutral", spec.neutral},
               {"summary", spec.summary}};
  if (!spec.default_value) return json;
  std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (kIsComplex<T>) {
          json["default"] = {value.real, value.imag};
        } else {
          json["default"] = value;
        }
      },
      *spec.default_value);
  return json;
}

class ForPrograms final : public Printer {
  absl::Status Values(std::span<const client::Result> results) override {
    std::vector<std::string> members;
    for (const auto& [name, array] : results) {
      TY_ASSIGN_OR_RETURN(const HostArray values, array.Get());
      // The values go straight to text: as a tree they would take ten times the memory.
      std::string object = Dump(TypeJson(values.type));
      object.pop_back();
      members.push_back(
          absl::StrCat(Dump(name), ":", object, ",\"values\":", ValuesAsJson(values), "}"));
    }
    absl::PrintF("{%s}\n", absl::StrJoin(members, ","));
    return absl::OkStatus();
  }

  void Saved(std::span<const formats::OutputArray> results, std::string_view target) override {
    Json json;
    for (const formats::OutputArray& result : results)
      (json[result.name] = TypeJson(result.type, result.sparse))["output"] = target;
    Print(json);
  }

  void Codecs(std::span<const CodecTrial> trials) override {
    Json list = Json::array();
    for (const CodecTrial& trial : trials) {
      Json& json = list.emplace_back(Json{{"codec", trial.codec}, {"setting", trial.setting}});
      json.update(!trial.refusal.empty() ? Json{{"refusal", trial.refusal}}
                                         : Json{{"bytes", trial.blob_bytes},
                                                {"ratio", trial.ratio()},
                                                {"compress_seconds", trial.compress_seconds},
                                                {"decompress_seconds", trial.decompress_seconds},
                                                {"largest_error", trial.largest_error},
                                                {"relative_error", trial.relative_error}});
    }
    Print(list);
  }

  void Changed(std::span<const client::StoredTensor> tensors) override { Tensors(tensors); }

  void Tensors(std::span<const client::StoredTensor> tensors) override {
    Json list = Json::array();
    for (const client::StoredTensor& tensor : tensors) {
      Json& json = list.emplace_back(Json{{"name", tensor.name}});
      const std::optional<SparseLayout> sparse = client::SparseLayoutOf(tensor);
      json.update(TypeJson(tensor.type, sparse));
      json.update({{"bytes", tensor.type.byte_size()},
                   {"device", tensor.device},
                   {"needs_disk", tensor.needs_disk},
                   {"version", tensor.version},
                   {"stored_at_unix_ms",
                    tensor.stored_at.time_since_epoch() / std::chrono::milliseconds(1)}});
      if (const std::string attrs = sparse ? WithoutMark(tensor.attrs) : tensor.attrs;
          !attrs.empty())
        json["attrs"] = Json::parse(attrs, nullptr, /*allow_exceptions=*/false);
      if (tensor.expires_at) {
        json["expires_at_unix_ms"] =
            tensor.expires_at->time_since_epoch() / std::chrono::milliseconds(1);
      }
    }
    Print(list);
  }

  void Ops(std::span<const OpInfo> ops, bool /*in_detail*/) override {
    Json list = Json::array();
    for (const OpInfo& op : ops) {
      Json attributes = Json::array();
      for (const AttributeSpec& spec : op.attributes) attributes.push_back(AttributeJson(spec));
      list.push_back({{"name", op.name},
                      {"summary", op.summary},
                      {"operands", op.operands},
                      {"results", op.results},
                      {"attributes", attributes},
                      {"family", op.family},
                      {"host_note", op.host_note}});
    }
    Print(list);
  }

  void Info(std::string_view address, const client::ServerInfo& info,
            const client::Stats& stats) override {
    Json devices = Json::array();
    for (std::size_t i = 0; i < std::min(info.devices.size(), stats.memory.size()); ++i) {
      const client::Stats::Memory& memory = stats.memory[i];
      devices.push_back({{"name", info.devices[i].name},
                         {"description", info.devices[i].description},
                         {"used_bytes", memory.used_bytes},
                         {"peak_bytes", memory.peak_bytes},
                         {"cached_bytes", memory.cached_bytes},
                         {"limit_bytes", memory.limit_bytes}});
    }
    Json copies;
    for (const auto& each : stats.copies)
      copies[each.direction] = {{"bytes", each.bytes}, {"seconds", each.seconds}};
    Print({{"address", address},
           {"version", info.version},
           {"tenant", info.tenant},
           {"durable", info.durable},
           {"read_only", info.read_only},
           {"shares", info.shares},
           {"uptime_seconds", stats.uptime_seconds},
           {"devices", devices},
           {"sessions", stats.sessions},
           {"handles", stats.handles},
           {"queued_commands", stats.queued_commands},
           {"stored_tensors", stats.stored_tensors},
           {"stored_bytes", stats.stored_bytes},
           {"disk_used_bytes", stats.disk_used_bytes},
           {"disk_quota_bytes", stats.disk_quota_bytes},
           {"copies", copies},
           {"ops_run", stats.ops_run},
           {"ops", stats.ops},
           {"bytes_received", stats.bytes_received},
           {"bytes_sent", stats.bytes_sent},
           {"bytes_shared", stats.bytes_shared},
           {"bytes_pulled", stats.bytes_pulled}});
  }

  static void Print(const Json& json) { absl::PrintF("%s\n", Dump(json)); }
};

}  // namespace

std::unique_ptr<Printer> JsonPrinter() { return std::make_unique<ForPrograms>(); }

}  // namespace tensoryard::cli

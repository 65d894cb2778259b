#include "cli/delivery.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/operands.h"
#include "cli/progress.h"
#include "cli/sparse_operands.h"
#include "cli/usage.h"

namespace tensoryard::cli {
namespace {

absl::Status StoreResults(std::span<const client::Result> results, std::string_view name,
                          const client::Session& session) {
  std::vector<client::Change> changes;
  for (const client::Result& result : results) {
    changes.push_back(
        {.name = results.size() == 1 ? std::string(name) : absl::StrCat(name, "/", result.name),
         .value = result.array});
  }
  TY_RETURN_IF_ERROR(MarkSparse(changes));
  return session.Update(changes).status();
}

absl::StatusOr<std::vector<formats::OutputArray>> AsOutputs(
    std::span<const client::Result> results) {
  std::vector<formats::OutputArray> arrays;
  for (const auto& [name, array] : results) {
    TY_ASSIGN_OR_RETURN(const TensorType type, array.Type());
    TY_ASSIGN_OR_RETURN(const auto layout, client::SparseLayoutOf(array));
    arrays.push_back(
        {.name = name, .type = type, .send = std::bind_front(Receive, array), .sparse = layout});
  }
  return arrays;
}

absl::Status WriteResults(std::span<const client::Result> results, const Invocation& invocation,
                          const client::Session& session, const formats::Metadata& metadata) {
  TY_ASSIGN_OR_RETURN(formats::Destination destination, DestinationOf(invocation));
  destination.metadata = metadata;
  if (results.size() > 1 && !destination.holds_several()) {
    return AsUsageError(InvalidArgument(
        "there are %d results (%s), and %s holds one; use .npz, .safetensors or @NAME",
        results.size(),
        absl::StrJoin(results, ", ", [](std::string* out, const auto& each) { *out += each.name; }),
        Quoted(destination.path)));
  }
  // So that nothing is half written while we wait, and an op's error is not taken for the file's.
  TY_RETURN_IF_ERROR(session.Sync());
  TY_ASSIGN_OR_RETURN(const auto arrays, AsOutputs(results));
  destination.keeps_names =
      destination.holds_several() && (results.size() > 1 || results[0].name != "result");
  for (const formats::OutputArray& array : arrays) {
    if (!array.sparse || !destination.keeps_names || invocation.quiet) continue;
    absl::FPrintF(stderr,
                  "tensoryard: %s is sparse, and goes as its packed bytes, which put reads\n",
                  Quoted(array.name));
  }
  return formats::WriteArrays(arrays, destination);
}

}  // namespace

absl::StatusOr<formats::Destination> DestinationOf(const Invocation& invocation) {
  const std::string& path = invocation.output;
  const auto [inner, by_path] = formats::SplitCompression(path);
  const formats::Compression by_flag = formats::SplitCompression(invocation.format).compression;
  const std::optional<formats::Format> format =
      formats::FormatByExtension(!invocation.format.empty() ? invocation.format
                                 : path == "-" ? "npy"
                                               : std::filesystem::path(inner).extension().string());
  if (!format) {
    return AsUsageError(
        InvalidArgument("cannot tell a format from %s; end it in .%s, or pass --format",
                        Quoted(path), absl::StrJoin(formats::Extensions(), ", .")));
  }
  if (invocation.deflate && format != formats::Format::kNpz)
    return AsUsageError(InvalidArgument("--deflate is only for .npz"));
  return formats::Destination{
      .path = path,
      .format = *format,
      .deflate = invocation.deflate,
      .compression = by_flag != formats::Compression::kNone ? by_flag : by_path};
}

absl::Status Receive(client::Array array, formats::Sink sink, bool column_major) {
  if (column_major) {
    TY_ASSIGN_OR_RETURN(array, Apply("permute_dims", array));
  }
  TY_ASSIGN_OR_RETURN(const TensorType type, array.Type());
  Progress progress("receiving", type.byte_size());
  std::int64_t received = 0;
  return array.GetPieces([&](std::span<const std::byte> piece) {
    TY_RETURN_IF_ERROR(progress.Reach(received += std::ssize(piece)));
    return sink(piece);
  });
}

absl::Status Deliver(std::span<const client::Result> results, const Invocation& invocation,
                     const client::Session& session, Printer& printer,
                     const formats::Metadata& metadata) {
  const std::string& target = invocation.output;
  if (target.empty()) {
    TY_ASSIGN_OR_RETURN(const auto shown, WithSparseInParts(results, session));
    return printer.Values(shown);
  }
  TY_RETURN_IF_ERROR(target.starts_with('@')
                         ? StoreResults(results, StoredName(target), session)
                         : WriteResults(results, invocation, session, metadata));
  if (target == "-") return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const auto saved, AsOutputs(results));
  printer.Saved(saved, target);
  return absl::OkStatus();
}

}  // namespace tensoryard::cli

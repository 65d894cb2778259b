#include "cli/whole_files.h"

#include <algorithm>

#include "cli/delivery.h"
#include "client/ops.h"
#include "engine/core/byte_units.h"

namespace tensoryard::cli {
namespace {

// The server's limits on one group of changes, and on one name's attrs.
constexpr std::size_t kMostChanges = 4096;
constexpr std::int64_t kLongestAttrs = 64 * kKiB;
// The metadata is repeated for as many names as this allows, so that it outlasts the replacement of
// some of them, and the changes still fit in one message.
constexpr std::int64_t kMostRepeatedMetadata = kMiB;

// A checkpoint's integers are indices and counters, which a float dtype would round.
DType ConvertedDType(const formats::InputGroup& group, DType from, std::optional<DType> wanted) {
  if (!wanted) return from;
  const bool stays = group.members.size() > 1 && IsIntegerOrBool(from) && !IsIntegerOrBool(*wanted);
  return stays ? from : *wanted;
}

// What each array will be. This fails, before anything is sent, if one of them cannot be read.
absl::StatusOr<std::vector<TensorType>> ConvertedTypes(const formats::InputGroup& group,
                                                       std::optional<DType> wanted,
                                                       const OperandReader& reader) {
  std::vector<TensorType> types;
  std::int64_t kept = 0;
  for (const formats::InputGroup::Member& member : group.members) {
    TY_ASSIGN_OR_RETURN(TensorType type, member.type());
    type.dtype = ConvertedDType(group, type.dtype, wanted);
    kept += wanted && type.dtype != *wanted ? 1 : 0;
    types.push_back(std::move(type));
  }
  for (const std::string& note : group.notes) reader.Note(note);
  if (kept > 0) {
    reader.Note(absl::StrFormat("%s: kept the dtype of its arrays of integers and bools (%d)",
                                group.label, kept));
  }
  return types;
}

absl::StatusOr<client::Array> SendMember(const formats::InputGroup& group, std::size_t index,
                                         const OperandReader& reader) {
  TY_ASSIGN_OR_RETURN(const formats::InputArray input, group.members[index].open());
  TY_ASSIGN_OR_RETURN(client::Array array, reader.Send(input));
  if (index + 1 == group.members.size()) TY_RETURN_IF_ERROR(group.verify());
  return array;
}

// Where names disagree, the one that changed last wins.
absl::StatusOr<formats::Metadata> StoredMetadata(const std::string& prefix,
                                                 const client::Session& session) {
  TY_ASSIGN_OR_RETURN(std::vector<client::StoredTensor> names, session.List(prefix));
  std::ranges::stable_sort(names, std::greater(), &client::StoredTensor::stored_at);
  formats::Metadata metadata;
  for (const client::StoredTensor& name : names)
    metadata.merge(formats::MetadataInAttrs(name.attrs));
  return metadata;
}

// Takes a file's arrays from the server in the order in which a writer wants them. The file is read
// in its own order, so an array that comes before its turn waits on the server.
class Relay {
 public:
  Relay(const formats::InputGroup& group, const OperandReader& reader, bool saturate)
      : group_(group), reader_(reader), saturate_(saturate) {}

  absl::Status Send(std::size_t index, DType dtype, formats::Sink sink, bool column_major) {
    while (sent_.size() <= index) {
      TY_ASSIGN_OR_RETURN(client::Array next, SendMember(group_, sent_.size(), reader_));
      sent_.emplace_back(std::move(next));
    }
    std::optional<client::Array> array = std::exchange(sent_[index], std::nullopt);
    if (!array) return FailedPrecondition("%s cannot be read twice", group_.label);
    TY_ASSIGN_OR_RETURN(const client::Array converted, client::Convert(*array, dtype, saturate_));
    array.reset();
    return Receive(converted, sink, column_major);
  }

 private:
  const formats::InputGroup& group_;
  const OperandReader& reader_;
  const bool saturate_;
  std::vector<std::optional<client::Array>> sent_;
};

}  // namespace

absl::Status AddChanges(const formats::InputGroup& group, const client::Change& model,
                        const OperandReader& reader, std::vector<client::Change>& changes) {
  const Invocation& invocation = reader.invocation();
  if (changes.size() + group.members.size() > kMostChanges) {
    return InvalidArgument("%s: it has %d arrays, and at most %d names change at one moment",
                           group.label, group.members.size(), kMostChanges);
  }
  std::optional<std::string> attrs = model.attrs;
  if (model.kind == client::Change::Kind::kStore && invocation.keeps_metadata &&
      !group.metadata.empty()) {
    TY_ASSIGN_OR_RETURN(attrs, formats::AttrsWithMetadata(model.attrs, group.metadata));
  }
  const std::int64_t attrs_bytes = std::ssize(attrs.value_or("{}"));
  if (attrs != model.attrs && attrs_bytes > kLongestAttrs) {
    return InvalidArgument(
        "%s: its metadata takes %s, and a name's attrs hold %s; --no-metadata leaves it out",
        group.label, FormatBytes(attrs_bytes), FormatBytes(kLongestAttrs));
  }
  TY_ASSIGN_OR_RETURN(const auto types, ConvertedTypes(group, invocation.operand_dtype, reader));
  for (std::size_t i = 0; i < types.size(); ++i) {
    TY_ASSIGN_OR_RETURN(const client::Array array, SendMember(group, i, reader));
    client::Change& change = changes.emplace_back(model);
    change.name += group.members[i].key;
    if (static_cast<std::int64_t>(i) * attrs_bytes < kMostRepeatedMetadata) change.attrs = attrs;
    change.value = array;
    if (!invocation.operand_dtype) continue;
    TY_ASSIGN_OR_RETURN(change.value, client::Convert(array, types[i].dtype));
  }
  return absl::OkStatus();
}

void NoteOtherNames(const std::string& prefix, std::span<const client::Change> stored,
                    const client::Session& session) {
  // The change has been made, so the command must not fail here.
  const auto names = session.List(prefix).value_or(std::vector<client::StoredTensor>());
  const auto is_under_prefix = [&](auto& change) { return change.name.starts_with(prefix); };
  const std::int64_t others = std::ssize(names) - std::ranges::count_if(stored, is_under_prefix);
  if (others <= 0) return;
  absl::FPrintF(stderr, "tensoryard: kept the other names that start with %s (%d)\n",
                Quoted(prefix), others);
}

absl::StatusOr<LoadedNames> LoadPrefix(const std::string& prefix, bool with_metadata,
                                       const client::Session& session) {
  constexpr int kMostTries = 10;
  const auto metadata = [&] {
    return with_metadata ? StoredMetadata(prefix, session) : formats::Metadata();
  };
  // A load does not give attrs, so they are listed on both sides of it, and must agree.
  TY_ASSIGN_OR_RETURN(formats::Metadata before, metadata());
  for (int tries = 0; tries < kMostTries; ++tries) {
    TY_ASSIGN_OR_RETURN(std::vector<client::Result> arrays, session.LoadAll(prefix));
    TY_ASSIGN_OR_RETURN(formats::Metadata after, metadata());
    if (after == before) return LoadedNames{std::move(arrays), std::move(after)};
    before = std::move(after);
  }
  return absl::AbortedError(absl::StrFormat(
      "the metadata under %s keeps changing; --no-metadata leaves it out", Quoted(prefix)));
}

absl::Status ConvertGroup(const formats::InputGroup& group, const Attributes& attributes,
                          const OperandReader& reader, Printer& printer) {
  const Invocation& invocation = reader.invocation();
  std::optional<DType> wanted = invocation.operand_dtype;
  bool saturate = false;
  for (const auto& [key, value] : attributes) {
    if (key == "saturate") saturate = std::get<bool>(value);
    if (key != "dtype") continue;
    TY_ASSIGN_OR_RETURN(wanted, ParseDType(std::get<std::string>(value)));
  }
  TY_ASSIGN_OR_RETURN(const auto types, ConvertedTypes(group, wanted, reader));
  Relay relay(group, reader, saturate);
  std::vector<formats::OutputArray> arrays;
  arrays.reserve(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    arrays.push_back({.name = group.members[i].key,
                      .type = types[i],
                      .send = std::bind_front(&Relay::Send, &relay, i, types[i].dtype)});
  }
  TY_ASSIGN_OR_RETURN(formats::Destination destination, DestinationOf(invocation));
  if (invocation.keeps_metadata) destination.metadata = group.metadata;
  TY_RETURN_IF_ERROR(formats::WriteArrays(arrays, destination));
  if (destination.path != "-") printer.Saved(arrays, destination.path);
  return absl::OkStatus();
}

}  // namespace tensoryard::cli

#include "cli/backup/manifest.h"

#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "engine/core/status.h"

namespace tensoryard::cli {
namespace {

using WallTime = std::chrono::system_clock::time_point;

constexpr std::string_view kManifestMark = "tensoryard backup";
constexpr int kManifestVersion = 1;

// Zero stands for no time.
std::string UnixMsText(std::optional<WallTime> time) {
  return absl::StrCat(time.value_or(WallTime()).time_since_epoch() / std::chrono::milliseconds(1));
}

bool ParseUnixMs(std::string_view text, WallTime& time) {
  constexpr std::int64_t kLatest = WallTime::duration::max() / std::chrono::milliseconds(1);
  std::int64_t ms = 0;
  if (!absl::SimpleAtoi(text, &ms) || ms < 0 || ms > kLatest) return false;
  time = WallTime(std::chrono::milliseconds(ms));
  return true;
}

std::string TabbedLine(std::initializer_list<std::string_view> fields) {
  return absl::StrJoin(fields, "\t", [](std::string* line, std::string_view field) {
    line->append(absl::Utf8SafeCEscape(field));
  });
}

// The checksum of a file's lines so far, after one more.
wire::Checksum Chained(const wire::Checksum& before, std::string_view line) {
  return wire::ChecksumOf(absl::StrCat(std::string_view(before.data(), before.size()), line));
}

std::optional<client::StoredTensor> TensorFromFields(const std::vector<std::string>& fields) {
  if (fields.size() != 9 || fields[0] != "name") return std::nullopt;
  client::StoredTensor tensor = {.name = fields[1], .device = fields[4], .attrs = fields[8]};
  const std::optional<DType> dtype = DTypeFromName(fields[2]);
  if (!dtype) return std::nullopt;
  tensor.type.dtype = *dtype;
  for (const std::string_view extent : absl::StrSplit(fields[3], ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(extent, &tensor.type.shape.emplace_back())) return std::nullopt;
  }
  WallTime expiry;
  if (!Validate(tensor.type).ok() || !absl::SimpleAtoi(fields[5], &tensor.version) ||
      !ParseUnixMs(fields[6], tensor.stored_at) || !ParseUnixMs(fields[7], expiry)) {
    return std::nullopt;
  }
  if (expiry != WallTime()) tensor.expires_at = expiry;
  return tensor;
}

}  // namespace

std::string AsHex(const wire::Checksum& checksum) {
  return absl::BytesToHexString({checksum.data(), checksum.size()});
}

std::optional<wire::Checksum> ChecksumFromHex(std::string_view text) {
  wire::Checksum checksum;
  std::string bytes;
  if (!absl::HexStringToBytes(text, &bytes) || bytes.size() != checksum.size()) return std::nullopt;
  bytes.copy(checksum.data(), checksum.size());
  return checksum;
}

ManifestWriter::ManifestWriter(const std::filesystem::path& path, const BackupSource& source)
    : path_(path), file_(path) {
  WriteLine(TabbedLine({kManifestMark, absl::StrCat(kManifestVersion)}));
  WriteLine(
      TabbedLine({"of", source.tenant, source.prefix, source.server, UnixMsText(source.time)}));
}

void ManifestWriter::WriteLine(const std::string& line) {
  file_ << line << '\n';
  running_ = Chained(running_, line);
}

void ManifestWriter::Add(const SavedName& saved) {
  const client::StoredTensor& tensor = saved.tensor;
  WriteLine(TabbedLine({"name", tensor.name, Name(tensor.type.dtype),
                        absl::StrJoin(tensor.type.shape, ","), tensor.device,
                        absl::StrCat(tensor.version), UnixMsText(tensor.stored_at),
                        UnixMsText(tensor.expires_at), tensor.attrs}));
  for (const wire::Checksum& checksum : saved.checksums) WriteLine(AsHex(checksum));
}

absl::Status ManifestWriter::Finish() {
  WriteLine(TabbedLine({"end", AsHex(running_)}));
  errno = EIO;
  file_.close();
  if (file_.good()) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write " + Quoted(path_.string()));
}

absl::StatusOr<ManifestReader> ManifestReader::Open(const std::filesystem::path& path) {
  ManifestReader reader(path);
  if (!reader.file_.is_open())
    return absl::ErrnoToStatus(errno, "cannot read " + Quoted(path.string()));
  TY_RETURN_IF_ERROR(reader.Rewind());
  while (!reader.has_ended_) TY_RETURN_IF_ERROR(reader.Next().status());
  TY_RETURN_IF_ERROR(reader.Rewind());
  return reader;
}

absl::StatusOr<BackupSource> ManifestReader::SourceOf(const std::filesystem::path& path) {
  ManifestReader reader(path);
  TY_RETURN_IF_ERROR(reader.Rewind());
  return reader.source_;
}

absl::Status ManifestReader::Rewind() {
  file_.clear();
  file_.seekg(0);
  line_number_ = 0;
  running_ = {};
  has_ended_ = false;
  const std::vector<std::string> first = ReadFields().value_or(std::vector<std::string>());
  int version = 0;
  if (first.size() < 2 || first[0] != kManifestMark || !absl::SimpleAtoi(first[1], &version))
    return FailedPrecondition("%s does not begin as a backup's manifest does",
                              Quoted(path_.string()));
  if (version > kManifestVersion) {
    return FailedPrecondition("%s has format version %d, and this release reads up to %d",
                              Quoted(path_.string()), version, kManifestVersion);
  }
  TY_ASSIGN_OR_RETURN(const std::vector<std::string> of, ReadFields());
  if (of.size() != 5 || of[0] != "of") return Damaged();
  source_ = {.tenant = of[1], .prefix = of[2], .server = of[3]};
  return ParseUnixMs(of[4], source_.time) ? absl::OkStatus() : Damaged();
}

absl::StatusOr<std::vector<std::string>> ManifestReader::ReadFields() {
  ++line_number_;
  std::string line;
  if (!std::getline(file_, line)) return Damaged();
  running_ = Chained(running_, line);
  std::vector<std::string> fields;
  for (const std::string_view field : absl::StrSplit(line, '\t')) {
    if (!absl::CUnescape(field, &fields.emplace_back())) return Damaged();
  }
  return fields;
}

absl::StatusOr<std::optional<SavedName>> ManifestReader::Next() {
  if (has_ended_) return std::nullopt;
  const std::vector<std::string> ending = {"end", AsHex(running_)};
  TY_ASSIGN_OR_RETURN(const std::vector<std::string> fields, ReadFields());
  has_ended_ = fields == ending && file_.peek() == EOF;
  if (has_ended_) return std::nullopt;
  std::optional<client::StoredTensor> tensor = TensorFromFields(fields);
  if (!tensor) return Damaged();
  SavedName saved = {.tensor = *std::move(tensor)};
  while (std::ssize(saved.checksums) < wire::BlockCount(saved.tensor.type.byte_size())) {
    TY_ASSIGN_OR_RETURN(const std::vector<std::string> block, ReadFields());
    const std::optional<wire::Checksum> checksum = ChecksumFromHex(block[0]);
    if (!checksum) return Damaged();
    saved.checksums.push_back(*checksum);
  }
  return saved;
}

absl::Status ManifestReader::Damaged() const {
  return absl::DataLossError(absl::StrFormat("%s is damaged, at line %d or before it",
                                             Quoted(path_.string()), line_number_));
}

}  // namespace tensoryard::cli

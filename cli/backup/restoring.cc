#include <algorithm>
#include <set>

#include "absl/time/time.h"
#include "cli/backup/commands.h"
#include "cli/backup/folder.h"
#include "cli/backup/manifest.h"
#include "cli/operands.h"
#include "cli/progress.h"

namespace tensoryard::cli {
namespace {

// A backup that is being read, and what checking it found.
class CheckedBackup {
 public:
  // Reads every block of the names that the command is for. It names each damaged one on standard
  // error.
  static absl::StatusOr<CheckedBackup> Open(const Invocation& invocation) {
    TY_ASSIGN_OR_RETURN(BackupFolder folder, BackupFolder::OpenToRead(invocation.name));
    TY_ASSIGN_OR_RETURN(ManifestReader manifest, ManifestReader::Open(folder.manifest()));
    CheckedBackup backup(std::move(folder), std::move(manifest),
                         StoredName(invocation.prefix.value_or("")));
    TY_RETURN_IF_ERROR(backup.Check());
    if (backup.names_ == 0 && invocation.prefix)
      return NotFound("no name in the backup starts with %s", Quoted(backup.prefix_));
    return backup;
  }

  const BackupFolder& folder() const { return folder_; }
  std::int64_t names() const { return names_; }
  std::int64_t bytes() const { return bytes_; }
  std::string time() const {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromChrono(manifest_.source().time),
                            absl::UTCTimeZone());
  }

  bool is_whole() const { return damaged_.empty(); }
  absl::Status Damage(std::string_view consequence) const {
    if (is_whole()) return absl::OkStatus();
    return absl::DataLossError(absl::StrFormat("the backup is damaged in %d of its %d names%s",
                                               damaged_.size(), names_, consequence));
  }

  // In order, for the names that the command is for and that are not known to be damaged.
  absl::Status ForEach(absl::FunctionRef<absl::Status(const SavedName&)> visit) {
    TY_RETURN_IF_ERROR(manifest_.Rewind());
    while (true) {
      TY_ASSIGN_OR_RETURN(const std::optional<SavedName> saved, manifest_.Next());
      if (!saved) return absl::OkStatus();
      const std::string& name = saved->tensor.name;
      if (name.starts_with(prefix_) && !damaged_.contains(name)) TY_RETURN_IF_ERROR(visit(*saved));
    }
  }

 private:
  CheckedBackup(BackupFolder folder, ManifestReader manifest, std::string_view prefix)
      : folder_(std::move(folder)), manifest_(std::move(manifest)), prefix_(prefix) {}

  absl::Status Check() {
    TY_RETURN_IF_ERROR(ForEach([&](const SavedName& saved) {
      ++names_;
      bytes_ += saved.tensor.type.byte_size();
      return absl::OkStatus();
    }));
    Progress progress("checking", bytes_);
    std::int64_t reached = 0;
    std::string block;
    return ForEach([&](const SavedName& saved) {
      absl::Status found;
      for (std::int64_t i = 0; i < std::ssize(saved.checksums); ++i) {
        const std::int64_t size = wire::BytesOfBlock(saved.tensor.type.byte_size(), i);
        found.Update(folder_.ReadBlock(saved.checksums[i], size, block));
        TY_RETURN_IF_ERROR(progress.Reach(reached += size));
      }
      if (found.ok()) return found;
      absl::FPrintF(stderr, "tensoryard: %s: %s\n", Quoted(saved.tensor.name), found.message());
      damaged_.insert(saved.tensor.name);
      return absl::OkStatus();
    });
  }

  BackupFolder folder_;
  ManifestReader manifest_;
  std::string prefix_;
  std::int64_t names_ = 0;
  std::int64_t bytes_ = 0;
  std::set<std::string> damaged_;
};

// Stores saved names on a server. Small ones go in groups, which share a wait for its disk.
class Restorer {
 public:
  using Change = client::Change;

  Restorer(const Invocation& invocation, const client::Session& session,
           const CheckedBackup& backup, bool is_durable, std::int64_t memory_limit)
      : session_(session),
        folder_(backup.folder()),
        device_(invocation.device),
        // Without a data directory a name must fit in memory anyway.
        largest_whole_(is_durable ? memory_limit / 4 : kMaxTensorBytes),
        part_bytes_(std::clamp(memory_limit / 8, 4 * kKiB, 64 * kMiB)),
        progress_("restoring", backup.bytes()) {}

  std::int64_t names() const { return names_; }
  std::int64_t bytes() const { return bytes_; }

  // It passes over a name whose time to live has run out.
  absl::Status Add(const SavedName& saved) {
    const client::StoredTensor& tensor = saved.tensor;
    if (tensor.expires_at && *tensor.expires_at <= std::chrono::system_clock::now())
      return absl::OkStatus();
    const std::int64_t size = tensor.type.byte_size();
    if (group_bytes_ + size > part_bytes_ || group_text_bytes_ > kMostGroupText)
      TY_RETURN_IF_ERROR(Flush());
    const absl::Status status = size > largest_whole_ ? StoreInParts(saved) : JoinGroup(saved);
    if (!status.ok()) return WithContext("cannot restore " + Quoted(tensor.name), status);
    ++names_;
    bytes_ += size;
    return absl::OkStatus();
  }

  absl::Status Flush() {
    group_bytes_ = group_text_bytes_ = 0;
    if (group_.empty()) return absl::OkStatus();
    const std::vector<Change> group = std::exchange(group_, {});
    absl::Status status = session_.Update(group).status();
    if (status.ok()) return status;
    return WithContext("cannot restore the names from " + Quoted(group[0].name) + " on", status);
  }

 private:
  // With what a change takes besides its text, this keeps a group far below the limits on one.
  static constexpr std::int64_t kMostGroupText = 256 * kKiB;
  static constexpr std::int64_t kTextOfAChange = 256;

  static Change StoreOf(const client::StoredTensor& tensor) {
    Change change = {.name = tensor.name};
    if (!tensor.attrs.empty()) change.attrs = tensor.attrs;
    if (tensor.expires_at) {
      change.ttl = std::max<std::chrono::duration<double>>(
          *tensor.expires_at - std::chrono::system_clock::now(), std::chrono::milliseconds(1));
    }
    return change;
  }

  static Change RemovalOfParts(std::optional<std::uint64_t> version) {
    return {.name = std::string(kNameBeingRestored),
            .kind = Change::Kind::kDelete,
            .if_version = version};
  }

  // Sends the name's bytes from `start` on, as an array of this type.
  absl::StatusOr<client::Array> Send(const SavedName& saved, std::int64_t start,
                                     const TensorType& type) {
    std::string block;
    std::int64_t held = -1;
    const auto fill = [&](std::int64_t offset, std::span<std::byte> to) {
      for (offset += start; !to.empty();) {
        const std::int64_t number = offset / wire::kBlockBytes;
        if (std::exchange(held, number) != number) {
          const std::int64_t size = wire::BytesOfBlock(saved.tensor.type.byte_size(), number);
          TY_RETURN_IF_ERROR(folder_.ReadBlock(saved.checksums[number], size, block));
        }
        const std::size_t count =
            block.copy(reinterpret_cast<char*>(to.data()), to.size(), offset % wire::kBlockBytes);
        to = to.subspan(count);
        offset += static_cast<std::int64_t>(count);
      }
      return progress_.Reach(bytes_ + offset);
    };
    // What was on a GPU goes to the server's default device, which is its GPU if it has one.
    const bool stays_on_cpu = device_.empty() && saved.tensor.device == "cpu";
    return session_.PutPieces(type, fill, stays_on_cpu ? "cpu" : device_);
  }

  absl::Status JoinGroup(const SavedName& saved) {
    Change change = StoreOf(saved.tensor);
    TY_ASSIGN_OR_RETURN(change.value, Send(saved, 0, saved.tensor.type));
    group_.push_back(std::move(change));
    group_bytes_ += saved.tensor.type.byte_size();
    group_text_bytes_ +=
        kTextOfAChange + std::ssize(saved.tensor.name) + std::ssize(saved.tensor.attrs);
    return absl::OkStatus();
  }

  // Builds it under another name, so that nobody sees half of it.
  absl::Status StoreInParts(const SavedName& saved) {
    const TensorType& type = saved.tensor.type;
    const bool rows_fit = type.rank() > 0 && type.byte_size() / type.shape[0] <= part_bytes_;
    const TensorType built = rows_fit ? type : TensorType{type.dtype, {type.element_count()}};
    std::optional<std::uint64_t> version;
    absl::Status status = AppendParts(saved, built, version);
    if (status.ok()) status = PutInPlace(saved.tensor, /*is_flat=*/!rows_fit, version);
    if (status.ok() || !version) return status;
    session_.Update(std::vector{RemovalOfParts(version)}).IgnoreError();
    return status;
  }

  // Each change depends on the last one's `version`, so that two restores at once cannot mix.
  absl::Status AppendParts(const SavedName& saved, const TensorType& built,
                           std::optional<std::uint64_t>& version) {
    const std::int64_t rows = built.shape[0];
    const std::int64_t row_bytes = built.byte_size() / rows;
    TensorType part = built;
    for (std::int64_t row = 0; row < rows; row += part.shape[0]) {
      part.shape[0] = std::min(part_bytes_ / row_bytes, rows - row);
      Change change = {.name = std::string(kNameBeingRestored),
                       .kind = row == 0 ? Change::Kind::kStore : Change::Kind::kAppend,
                       .if_version = version};
      TY_ASSIGN_OR_RETURN(change.value, Send(saved, row * row_bytes, part));
      TY_ASSIGN_OR_RETURN(const auto stored, session_.Update({&change, 1}));
      version = stored[0].version;
    }
    return absl::OkStatus();
  }

  absl::Status PutInPlace(const client::StoredTensor& tensor, bool is_flat,
                          std::optional<std::uint64_t> version) {
    Change change = StoreOf(tensor);
    if (!is_flat) {
      change.kind = Change::Kind::kRename;
      change.new_name = std::exchange(change.name, kNameBeingRestored);
      change.if_version = version;
      return session_.Update({&change, 1}).status();
    }
    TY_ASSIGN_OR_RETURN(const client::Array flat, session_.Load(kNameBeingRestored));
    const IntList shape(tensor.type.shape.begin(), tensor.type.shape.end());
    TY_ASSIGN_OR_RETURN(change.value, Apply("reshape", flat, {{"shape", shape}}));
    return session_.Update(std::vector{change, RemovalOfParts(version)}).status();
  }

  const client::Session& session_;
  const BackupFolder& folder_;
  const std::string device_;
  const std::int64_t largest_whole_;
  const std::int64_t part_bytes_;
  Progress progress_;
  std::vector<Change> group_;
  std::int64_t group_bytes_ = 0;
  std::int64_t group_text_bytes_ = 0;
  std::int64_t names_ = 0;
  std::int64_t bytes_ = 0;
};

void ReportRead(const Invocation& invocation, std::string_view verb, std::int64_t names,
                std::int64_t bytes, const CheckedBackup& backup) {
  if (invocation.json) {
    absl::PrintF("{\"names\":%d,\"bytes\":%d,\"left_out\":%d,\"saved_at\":\"%s\"}\n", names, bytes,
                 backup.names() - names, backup.time());
  } else if (!invocation.quiet) {
    absl::PrintF("%s %s, as of %s", verb, NamesOf(names, bytes), backup.time());
    if (names < backup.names())
      absl::PrintF("; left out %d, expired or damaged", backup.names() - names);
    absl::PrintF("\n");
  }
}

}  // namespace

absl::Status CheckBackup(const Invocation& invocation) {
  TY_ASSIGN_OR_RETURN(const CheckedBackup backup, CheckedBackup::Open(invocation));
  TY_RETURN_IF_ERROR(backup.Damage(""));
  ReportRead(invocation, "checked", backup.names(), backup.bytes(), backup);
  return absl::OkStatus();
}

absl::Status RunRestore(const Invocation& invocation, const client::Session& session) {
  TY_ASSIGN_OR_RETURN(const client::ServerInfo info, session.GetServerInfo());
  if (info.read_only) return absl::PermissionDeniedError("cannot restore: the token is read-only");
  TY_ASSIGN_OR_RETURN(const client::Stats stats, session.GetStats());
  std::int64_t memory_limit = kMaxTensorBytes;
  for (const auto& memory : stats.memory) {
    if (memory.device == "cpu") memory_limit = memory.limit_bytes;
  }
  TY_ASSIGN_OR_RETURN(CheckedBackup backup, CheckedBackup::Open(invocation));
  if (!invocation.skip_damaged)
    TY_RETURN_IF_ERROR(
        backup.Damage(", so nothing was restored; --skip-damaged restores the rest"));
  std::optional<Restorer> restorer(std::in_place, invocation, session, backup, info.durable,
                                   memory_limit);
  TY_RETURN_IF_ERROR(backup.ForEach([&](const SavedName& saved) { return restorer->Add(saved); }));
  TY_RETURN_IF_ERROR(restorer->Flush());
  const auto [names, bytes] = std::pair(restorer->names(), restorer->bytes());
  // This erases its bar.
  restorer.reset();
  ReportRead(invocation, "restored", names, bytes, backup);
  return backup.Damage(", which were left out");
}

}  // namespace tensoryard::cli

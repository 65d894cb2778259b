#include <set>

#include "cli/backup/commands.h"
#include "cli/backup/folder.h"
#include "cli/backup/manifest.h"
#include "cli/interruption.h"
#include "cli/operands.h"
#include "cli/progress.h"
#include "client/snapshot.h"
#include "engine/core/byte_units.h"

namespace tensoryard::cli {
namespace {

using client::Snapshot;

// The server reads this much for its checksums, and then still has it cached when it is fetched.
constexpr std::int64_t kBytesPerRound = 128 * kMiB;

// The backup that a folder has already.
class EarlierBackup {
 public:
  // Refuses a folder whose backup is of other names, which this one would replace.
  static absl::StatusOr<EarlierBackup> Open(const BackupFolder& folder,
                                            const BackupSource& source) {
    EarlierBackup earlier;
    if (!folder.has_manifest()) return earlier;
    absl::StatusOr<ManifestReader> reader = ManifestReader::Open(folder.manifest());
    const absl::StatusOr<BackupSource> old = ManifestReader::SourceOf(folder.manifest());
    if (old.ok() && (old->tenant != source.tenant || old->prefix != source.prefix)) {
      return FailedPrecondition(
          "the folder has a backup of tenant %s with prefix %s, and this one is of %s with %s; "
          "use another folder%s",
          Quoted(old->tenant), Quoted(old->prefix), Quoted(source.tenant), Quoted(source.prefix),
          reader.ok()
              ? ""
              : ", or if that is a part of the damage to its manifest, delete the manifest");
    }
    if (absl::IsDataLoss(reader.status())) {
      absl::FPrintF(stderr, "tensoryard: %s; writing it anew\n", reader.status().message());
      earlier.had_names_ = true;
      return earlier;
    }
    TY_RETURN_IF_ERROR(reader.status());
    TY_ASSIGN_OR_RETURN(earlier.next_, reader->Next());
    earlier.had_names_ = earlier.next_.has_value();
    earlier.is_of_this_server_ = reader->source().server == source.server;
    earlier.reader_ = *std::move(reader);
    return earlier;
  }

  bool had_names() const { return had_names_; }

  // The name's checksums if it has not changed since, and otherwise none. Names come in order.
  absl::StatusOr<std::vector<wire::Checksum>> ChecksumsOf(const client::StoredTensor& now) {
    for (; next_ && next_->tensor.name < now.name; ++dropped_names_) TY_RETURN_IF_ERROR(Advance());
    if (!next_ || next_->tensor.name != now.name) return std::vector<wire::Checksum>();
    // Another server's versions say nothing of this one's names. A server that has lost its names
    // counts versions afresh, so the time must agree too.
    const auto identity = [](const client::StoredTensor& tensor) {
      return std::tie(tensor.version, tensor.stored_at, tensor.type);
    };
    std::vector<wire::Checksum> checksums;
    if (is_of_this_server_ && identity(next_->tensor) == identity(now))
      checksums = std::move(next_->checksums);
    TY_RETURN_IF_ERROR(Advance());
    return checksums;
  }

  // How many of its names the new backup lacks. It comes after the last call of ChecksumsOf.
  absl::StatusOr<std::int64_t> CountDroppedNames() {
    for (; next_; ++dropped_names_) TY_RETURN_IF_ERROR(Advance());
    return dropped_names_;
  }

 private:
  absl::Status Advance() {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a reader can have given `next_`.
    TY_ASSIGN_OR_RETURN(next_, reader_->Next());
    return absl::OkStatus();
  }

  std::optional<ManifestReader> reader_;
  std::optional<SavedName> next_;
  bool had_names_ = false;
  bool is_of_this_server_ = false;
  std::int64_t dropped_names_ = 0;
};

struct BackupTotals {
  std::int64_t names = 0;
  std::int64_t bytes = 0;
  std::int64_t fetched_bytes = 0;
  std::int64_t dropped_names = 0;
};

// Brings the blocks of one page of names into the folder.
class PageSaver {
 public:
  // The names have all their checksums or none, and end with all.
  PageSaver(Snapshot& snapshot, const BackupFolder& folder, std::vector<SavedName>& page,
            BackupTotals& totals)
      : snapshot_(snapshot), folder_(folder), page_(page), totals_(totals) {}

  absl::Status Save() {
    std::int64_t page_bytes = 0;
    for (const SavedName& saved : page_) page_bytes += saved.tensor.type.byte_size();
    Progress progress("saving", page_bytes);
    std::vector<Snapshot::Block> round;
    std::int64_t reached = 0;
    std::int64_t saved = 0;
    for (std::uint32_t name = 0; name < page_.size(); ++name) {
      const client::StoredTensor& tensor = page_[name].tensor;
      if (tensor.name == kNameBeingRestored) continue;
      for (std::int64_t number = 0; number < wire::BlockCount(tensor.type.byte_size()); ++number) {
        reached += SizeOf(round.emplace_back(name, number));
        if (reached - saved < kBytesPerRound && std::ssize(round) < wire::kMostBlocksAsked)
          continue;
        TY_RETURN_IF_ERROR(SaveRound(std::exchange(round, {})));
        saved = reached;
        TY_RETURN_IF_ERROR(progress.Reach(saved));
      }
    }
    return SaveRound(round);
  }

 private:
  std::int64_t SizeOf(Snapshot::Block block) const {
    return wire::BytesOfBlock(page_[block.name].tensor.type.byte_size(), block.number);
  }
  const wire::Checksum& ChecksumOf(Snapshot::Block block) const {
    return page_[block.name].checksums[block.number];
  }

  absl::Status SaveRound(const std::vector<Snapshot::Block>& blocks) {
    TY_RETURN_IF_ERROR(LearnChecksums(blocks));
    std::vector<Snapshot::Block> lacking;
    std::set<wire::Checksum> seen;
    std::string scratch;
    for (const Snapshot::Block& block : blocks) {
      // Old blocks are read too, so that a backup which succeeds can be restored.
      if (seen.insert(ChecksumOf(block)).second &&
          !folder_.ReadBlock(ChecksumOf(block), SizeOf(block), scratch).ok()) {
        lacking.push_back(block);
      }
    }
    return snapshot_.Read(
        lacking, Snapshot::Wanted::kBytes, [&](std::size_t i, std::string_view bytes) {
          TY_RETURN_IF_ERROR(CheckNotInterrupted());
          if (wire::ChecksumOf(bytes) != ChecksumOf(lacking[i])) {
            return absl::DataLossError(absl::StrFormat("block %d of %s does not match its checksum",
                                                       lacking[i].number,
                                                       Quoted(page_[lacking[i].name].tensor.name)));
          }
          totals_.fetched_bytes += std::ssize(bytes);
          return folder_.WriteBlock(ChecksumOf(lacking[i]), bytes);
        });
  }

  absl::Status LearnChecksums(std::vector<Snapshot::Block> blocks) {
    std::erase_if(blocks, [&](Snapshot::Block block) {
      return block.number < std::ssize(page_[block.name].checksums);
    });
    return snapshot_.Read(
        blocks, Snapshot::Wanted::kChecksums, [&](std::size_t i, std::string_view bytes) {
          wire::Checksum& checksum = page_[blocks[i].name].checksums.emplace_back();
          bytes.copy(checksum.data(), checksum.size());
          return CheckNotInterrupted();
        });
  }

  Snapshot& snapshot_;
  const BackupFolder& folder_;
  std::vector<SavedName>& page_;
  BackupTotals& totals_;
};

// Writes the blocks and the draft of the manifest, and gives the checksums that the draft has.
absl::StatusOr<std::vector<wire::Checksum>> WriteDraft(Snapshot& snapshot,
                                                       const BackupFolder& folder,
                                                       const BackupSource& source,
                                                       EarlierBackup& earlier,
                                                       BackupTotals& totals) {
  ManifestWriter manifest(folder.draft(), source);
  std::vector<wire::Checksum> checksums;
  while (true) {
    TY_ASSIGN_OR_RETURN(std::vector<client::StoredTensor> tensors, snapshot.NextPage());
    if (tensors.empty()) break;
    std::vector<SavedName> page(tensors.size());
    for (std::size_t i = 0; i < page.size(); ++i) {
      TY_ASSIGN_OR_RETURN(page[i].checksums, earlier.ChecksumsOf(tensors[i]));
      page[i].tensor = std::move(tensors[i]);
    }
    TY_RETURN_IF_ERROR(PageSaver(snapshot, folder, page, totals).Save());
    for (const SavedName& saved : page) {
      if (saved.tensor.name == kNameBeingRestored) continue;
      manifest.Add(saved);
      checksums.insert(checksums.end(), saved.checksums.begin(), saved.checksums.end());
      ++totals.names;
      totals.bytes += saved.tensor.type.byte_size();
    }
  }
  TY_ASSIGN_OR_RETURN(totals.dropped_names, earlier.CountDroppedNames());
  TY_RETURN_IF_ERROR(manifest.Finish());
  return checksums;
}

}  // namespace

absl::Status RunBackup(const Invocation& invocation, const client::Session& session,
                       const std::string& address, const client::ConnectOptions& options) {
  TY_ASSIGN_OR_RETURN(const client::ServerInfo info, session.GetServerInfo());
  TY_ASSIGN_OR_RETURN(const BackupFolder folder, BackupFolder::OpenToWrite(invocation.name));
  BackupSource source = {.tenant = info.tenant,
                         .prefix = std::string(StoredName(invocation.prefix.value_or(""))),
                         .server = address};
  TY_ASSIGN_OR_RETURN(EarlierBackup earlier, EarlierBackup::Open(folder, source));
  TY_ASSIGN_OR_RETURN(auto snapshot, Snapshot::Open(address, options, source.prefix));
  source.time = std::chrono::system_clock::now();
  BackupTotals totals;
  auto checksums = WriteDraft(*snapshot, folder, source, earlier, totals);
  snapshot.reset();
  // After a server has lost its disk, a nightly backup must not destroy the only copy.
  if (checksums.ok() && totals.names == 0 && earlier.had_names()) {
    checksums = FailedPrecondition(
        "the server has no names to save, so the folder keeps its backup; use another folder");
  }
  if (!checksums.ok()) {
    unlink(folder.draft().c_str());
    return checksums.status();
  }
  TY_RETURN_IF_ERROR(folder.Commit(*std::move(checksums)));
  if (invocation.json) {
    absl::PrintF("{\"names\":%d,\"bytes\":%d,\"fetched_bytes\":%d,\"dropped_names\":%d}\n",
                 totals.names, totals.bytes, totals.fetched_bytes, totals.dropped_names);
  } else if (!invocation.quiet) {
    absl::PrintF("saved %s; fetched %s", NamesOf(totals.names, totals.bytes),
                 FormatBytes(totals.fetched_bytes));
    if (totals.dropped_names > 0)
      absl::PrintF("; dropped %d that the server no longer has", totals.dropped_names);
    absl::PrintF("\n");
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::cli

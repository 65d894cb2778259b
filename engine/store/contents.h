#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "engine/store/disk_rows.h"
#include "engine/store/eviction_order.h"
#include "engine/store/memory_rows.h"
#include "engine/store/mirror.h"

namespace tensoryard {

// The bytes of one version of a name, in row-major order. They never change, but where they lie
// does: with a data directory, memory holds them only while there is room. That memory counts as
// their owner's, whichever tenant's read brought them in. Thread-safe.
class Contents final : public Pager, public std::enable_shared_from_this<Contents> {
 public:
  // The version's place in a data directory.
  struct OnDisk {
    DiskRows rows;
    std::string name;  // For errors.
    EvictionOrder* order;
  };

  Contents(Account& owner, std::int64_t size, std::optional<OnDisk> on_disk);
  ~Contents() override;

  std::int64_t size() const { return size_; }
  bool is_owned_by(const Account& tenant) const { return &tenant == &owner_; }
  // A small name is loaded as an ordinary tensor, since reading any of it would read it all.
  bool is_small() const;
  bool is_in_memory() const { return is_in_memory_; }
  // Whether Follow would find rows to apply a change to.
  bool has_rows_in_memory();
  // Null without a data directory.
  std::shared_ptr<const OnDisk> on_disk() const;
  // After compaction or a new name.
  void set_on_disk(OnDisk on_disk);

  // Before any other use, one of these two may put the bytes in memory. The first shares a tensor
  // of any layout and device. The second applies a change to the version before, which has been
  // unfolded; if that has left memory since, this one stays on disk too.
  void Hold(const Tensor& whole);
  void Follow(Contents& before, const MemoryRows::Splices& splices);
  // Passes on the earlier version's copy on the accelerator, and what is known of its use.
  void InheritFrom(Contents& before, std::span<const Mirror::Replacement> replacements);

  // What a load gives in place of a paged tensor, if it is ready. This never waits for long.
  std::optional<Tensor> plain() const;
  // Makes that ready, for a small name.
  absl::StatusOr<Tensor> MakePlain(const Executor& host, const TensorType& type);
  // Turns a plain tensor into rows that a change can be applied to.
  absl::Status Unfold(const Executor& host);
  // For the writer. An op that brings an older version into memory does nothing for this one, so
  // readers who always lag behind would otherwise read the name from disk every time.
  void LoadIfWanted(const Executor& host);
  // For the writer, once it has let go of the version before.
  void Tidy(const Executor& host, const TensorType& type);

  // Counts as a use, which puts off their eviction. This never waits.
  void Touch();
  // Leaves the bytes on disk only. False if they are in use.
  bool Evict();

  Whereabouts Locate(ByteRange range) override;
  std::optional<Loan> Lend(ByteRange range) override;
  absl::StatusOr<std::optional<Loan>> Fetch(const Executor& executor, const Need& need) override;
  absl::Status Read(std::int64_t offset, std::span<std::byte> to, Stream& host) override;

 private:
  class Busy;

  struct Excerpt {
    ByteRange range;
    std::shared_ptr<Buffer> buffer;
  };

  // Gives `work` an executor like this one, whose allocations count as the owner's.
  template <typename Work>
  auto AsOwner(const Executor& executor, Work work);
  // For another tenant's read from disk, whose own quota may be too small ever to ask for all the
  // bytes. Brings them into memory once such reads have added up to their size.
  void NoteSharedRead(std::int64_t bytes, Stream& host) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void set_plain(std::optional<Tensor> plain);
  // Brings the atomic flags and the eviction order up to date.
  void NoteUse() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Loan> LendFromMemory(ByteRange range) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status ReadDisk(std::int64_t offset, std::span<std::byte> to, Stream& host) const;
  absl::StatusOr<Tensor> CopyOf(const Executor& host, ByteRange range) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Join(const Executor& host) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WantsAll(const Need& need) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayHoldAll(const Executor& executor, const Need& need) const;
  absl::StatusOr<std::optional<Loan>> FetchToHost(const Executor& host, const Need& need,
                                                  bool may_join)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<std::optional<Loan>> FetchToAccelerator(const Executor& executor, const Need& need)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Account& owner_;
  const std::int64_t size_;
  std::atomic<bool> is_in_memory_;
  std::atomic<bool> is_joined_ = false;
  EvictionOrder::Place place_;

  // This one is never held for long, and may be taken under the other.
  mutable Mutex brief_mutex_;
  std::shared_ptr<const OnDisk> on_disk_ ABSL_GUARDED_BY(brief_mutex_);
  // The bytes are in memory either as this or as `memory_`.
  std::optional<Tensor> plain_ ABSL_GUARDED_BY(brief_mutex_);

  Mutex mutex_;
  std::optional<MemoryRows> memory_ ABSL_GUARDED_BY(mutex_);
  // The last range that an op read from disk, since the next op often wants it too.
  Excerpt excerpt_ ABSL_GUARDED_BY(mutex_);
  Mirror mirror_ ABSL_GUARDED_BY(mutex_);
  // What ops have spent on reading or uploading parts. Once that would have paid for bringing all
  // the bytes together, they are.
  std::int64_t spent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // Versions that followed each other on disk share this. It is set when one comes into memory.
  std::shared_ptr<std::atomic<bool>> wanted_in_memory_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard

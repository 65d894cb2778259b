#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "engine/memory/eviction_order.h"
#include "engine/store/disk_rows.h"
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
    std::string name;  // The name, for error messages.
    EvictionOrder<Contents>* order;
  };

  Contents(Account& owner, std::int64_t size, std::optional<OnDisk> on_disk);
  ~Contents() override;

  std::int64_t size() const { return size_; }
  bool is_owned_by(const Account& tenant) const { return &tenant == &owner_; }
  // A small name is loaded as an ordinary tensor, since reading any of it would read it all.
  bool is_small() const;
  bool is_in_memory() const { return is_in_memory_; }
  // Whether the bytes are in memory in the form that Follow needs.
  bool has_rows_in_memory();
  // Null without a data directory.
  std::shared_ptr<const OnDisk> on_disk() const;
  // Call this after a compaction or a rename.
  void set_on_disk(OnDisk on_disk);

  // Before any other use, one of these two may put the bytes in memory. Hold shares a tensor of any
  // layout and device. Follow applies a change to the previous version, on which Unfold was called.
  // If that version has left memory since, this one stays on disk too.
  void Hold(const Tensor& whole);
  void Follow(Contents& before, const MemoryRows::Splices& splices);
  // Takes over the previous version's copy on the accelerator, and its usage statistics.
  void InheritFrom(Contents& before, std::span<const Mirror::Replacement> replacements);

  // Returns the ordinary tensor that a load gives instead of a paged one, if there is one. This
  // never waits for long.
  std::optional<Tensor> plain() const;
  // Creates the tensor that plain() returns, for a small name.
  absl::StatusOr<Tensor> MakePlain(const Executor& host, const TensorType& type);
  // Turns the plain tensor into MemoryRows, to which a change can be applied.
  absl::Status Unfold(const Executor& host);
  // A writer calls this to bring the version into memory if a reader brought an older one there.
  // Otherwise, readers who always lag behind would read the name from disk every time.
  void LoadIfWanted(const Executor& host);
  // Makes the bytes contiguous in memory, if that is due. A writer calls this once it has released
  // the previous version.
  void Tidy(const Executor& host, const TensorType& type);

  // Counts as a use, which postpones eviction. This never waits.
  void Touch();
  // Drops the bytes from memory, leaving them on disk. Returns false if they are in use.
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
  EvictionOrder<Contents>::Place place_;

  // This mutex is never held for long, and may be taken while `mutex_` is held.
  mutable Mutex brief_mutex_;
  std::shared_ptr<const OnDisk> on_disk_ ABSL_GUARDED_BY(brief_mutex_);
  // Bytes in memory are held either by this tensor or by `memory_`.
  std::optional<Tensor> plain_ ABSL_GUARDED_BY(brief_mutex_);

  Mutex mutex_;
  std::optional<MemoryRows> memory_ ABSL_GUARDED_BY(mutex_);
  // The last range that an op read from disk, since the next op often wants it too.
  Excerpt excerpt_ ABSL_GUARDED_BY(mutex_);
  Mirror mirror_ ABSL_GUARDED_BY(mutex_);
  // How many bytes ops have read or uploaded piecemeal. Once that reaches the name's size, the
  // whole name is brought in.
  std::int64_t spent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // Successive versions that are only on disk share this flag. It is set when one of them is
  // brought into memory.
  std::shared_ptr<std::atomic<bool>> wanted_in_memory_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard

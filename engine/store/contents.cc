#include "engine/store/contents.h"

#include "engine/backend/thresholds.h"
#include "engine/memory/paging.h"

namespace tensoryard {
namespace {

// A stream of the account's, which is cancelled when `host` is.
absl::StatusOr<StreamLease> StreamBeside(Stream& host, Account& account) {
  TY_ASSIGN_OR_RETURN(StreamLease lease, host.device().LeaseStream(account));
  lease->CancelWith(host);
  return lease;
}

}  // namespace

// For work that allocates while it holds the lock. An allocation may evict, and must not then pick
// these very contents.
class Contents::Busy {
 public:
  explicit Busy(Contents& contents) : contents_(contents) {
    if (const auto on_disk = contents.on_disk()) on_disk->order->Remove(contents.place_);
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() {
    contents_.mutex_.AssumeHeld();
    contents_.NoteUse();
  }

 private:
  Contents& contents_;
};

template <typename Work>
auto Contents::AsOwner(const Executor& executor, Work work) {
  if (is_owned_by(executor.stream().account())) return work(executor);
  return [&]() -> decltype(work(executor)) {
    TY_ASSIGN_OR_RETURN(StreamLease lease, StreamBeside(executor.streams().host(), owner_));
    Streams streams(std::move(lease), executor.streams().residency());
    TY_ASSIGN_OR_RETURN(const Executor owners, Executor::Create(streams, executor.placement()));
    return work(owners);
  }();
}

Contents::Contents(Account& owner, std::int64_t size, std::optional<OnDisk> on_disk)
    : owner_(owner),
      size_(size),
      is_in_memory_(size == 0),
      on_disk_(on_disk ? std::make_shared<const OnDisk>(*std::move(on_disk)) : nullptr) {}

Contents::~Contents() {
  if (on_disk_ != nullptr) on_disk_->order->Remove(place_);
}

bool Contents::is_small() const { return size_ <= Threshold(kBlockBytes, 16); }

bool Contents::has_rows_in_memory() {
  const MutexLock lock(mutex_);
  return memory_.has_value();
}

std::shared_ptr<const Contents::OnDisk> Contents::on_disk() const {
  const MutexLock lock(brief_mutex_);
  return on_disk_;
}

void Contents::set_on_disk(OnDisk on_disk) {
  // The old files are removed after the lock is released.
  std::shared_ptr<const OnDisk> other = std::make_shared<const OnDisk>(std::move(on_disk));
  const MutexLock lock(brief_mutex_);
  on_disk_.swap(other);
}

std::optional<Tensor> Contents::plain() const {
  const MutexLock lock(brief_mutex_);
  return plain_;
}

void Contents::set_plain(std::optional<Tensor> plain) {
  const MutexLock lock(brief_mutex_);
  plain_.swap(plain);
}

void Contents::NoteUse() {
  const MutexLock lock(brief_mutex_);
  is_in_memory_ = plain_ || memory_ || size_ == 0;
  is_joined_ = memory_ && memory_->is_joined();
  if (on_disk_ == nullptr) return;
  if (plain_ || memory_ || excerpt_.buffer != nullptr) {
    on_disk_->order->PutLast({weak_from_this(), &owner_}, place_);
  } else {
    on_disk_->order->Remove(place_);
  }
}

void Contents::Hold(const Tensor& whole) {
  const MutexLock lock(mutex_);
  if (is_small() || !whole.is_dense() || whole.placement() != Placement::kHost) {
    set_plain(whole);
  } else {
    memory_.emplace(whole);
  }
  NoteUse();
}

void Contents::Follow(Contents& before, const MemoryRows::Splices& splices) {
  MutexLock earlier(before.mutex_);
  if (!before.memory_) return;
  MemoryRows rows = before.memory_->Spliced(splices);
  earlier.unlock();
  const MutexLock lock(mutex_);
  memory_ = std::move(rows);
  NoteUse();
}

void Contents::InheritFrom(Contents& before, std::span<const Mirror::Replacement> replacements) {
  MutexLock earlier(before.mutex_);
  Mirror mirror = before.mirror_.exists() ? before.mirror_.After(replacements) : Mirror();
  const std::int64_t spent_bytes = before.spent_bytes_;
  auto wanted_in_memory = before.wanted_in_memory_;
  if (wanted_in_memory == nullptr && !before.memory_)
    wanted_in_memory = before.wanted_in_memory_ = std::make_shared<std::atomic<bool>>(false);
  earlier.unlock();
  const MutexLock lock(mutex_);
  if (!is_small()) mirror_ = std::move(mirror);
  spent_bytes_ = spent_bytes;
  if (!memory_) wanted_in_memory_ = std::move(wanted_in_memory);
}

absl::StatusOr<Tensor> Contents::MakePlain(const Executor& host, const TensorType& type) {
  const MutexLock lock(mutex_);
  const Busy busy(*this);
  if (std::optional<Tensor> ready = plain()) return *std::move(ready);
  absl::StatusOr<Tensor> bytes = AsOwner(host, [&](const Executor& owners) {
    mutex_.AssumeHeld();
    return CopyOf(owners, {0, size_});
  });
  // A reader is not told of the owner's shortage, and gets a copy of its own.
  const bool is_private =
      absl::IsResourceExhausted(bytes.status()) && !is_owned_by(host.stream().account());
  if (is_private) bytes = CopyOf(host, {0, size_});
  TY_RETURN_IF_ERROR(bytes.status());
  Tensor tensor = Tensor::Over(bytes->buffer(), type, Placement::kHost);
  if (!is_private) set_plain(tensor);
  return tensor;
}

absl::Status Contents::Unfold(const Executor& host) {
  const MutexLock lock(mutex_);
  const Busy busy(*this);
  if (size_ == 0) memory_.emplace();
  const std::optional<Tensor> whole = plain();
  if (!whole || memory_) return absl::OkStatus();
  if (on_disk() != nullptr && !whole->is_dense() && size_ > LargestKept(host))
    return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const Tensor on_host, host.ToHost(*whole));
  TY_ASSIGN_OR_RETURN(const Tensor dense, host.Dense(on_host, on_host.dtype()));
  memory_.emplace(dense);
  if (is_small()) return absl::OkStatus();
  if (dense.buffer()->is_on_accelerator()) mirror_ = Mirror(dense);
  set_plain(std::nullopt);
  return absl::OkStatus();
}

void Contents::LoadIfWanted(const Executor& host) {
  const MutexLock lock(mutex_);
  if (memory_ || wanted_in_memory_ == nullptr || !*wanted_in_memory_) return;
  const Busy busy(*this);
  // The change does not need this, and so goes ahead whatever comes of it.
  if (size_ <= LargestKept(host)) Join(host).IgnoreError();
  *wanted_in_memory_ = false;
}

void Contents::Tidy(const Executor& host, const TensorType& type) {
  if (is_small() && is_in_memory() && MakePlain(host, type).ok()) {
    const MutexLock lock(mutex_);
    memory_.reset();
    NoteUse();
    return;
  }
  const MutexLock lock(mutex_);
  const Busy busy(*this);
  // The change has been made, so a failure here only leaves the bytes in pieces, or on disk.
  if (memory_ && absl::IsResourceExhausted(memory_->JoinIfDue(host)) && on_disk() != nullptr)
    memory_.reset();
}

void Contents::Touch() {
  if (!mutex_.try_lock()) return;
  const MutexLock lock(mutex_, std::adopt_lock);
  NoteUse();
}

bool Contents::Evict() {
  if (!mutex_.try_lock()) return false;
  const MutexLock lock(mutex_, std::adopt_lock);
  if (memory_ && memory_->is_in_use()) return false;
  memory_.reset();
  set_plain(std::nullopt);
  excerpt_ = {};
  spent_bytes_ = 0;
  if (wanted_in_memory_ != nullptr) *wanted_in_memory_ = false;
  NoteUse();
  return true;
}

Pager::Whereabouts Contents::Locate(ByteRange range) {
  if (is_joined_) return Whereabouts::kTogether;
  if (!mutex_.try_lock()) return Whereabouts::kElsewhere;
  const MutexLock lock(mutex_, std::adopt_lock);
  if (excerpt_.range.Contains(range) || (memory_ && memory_->IsTogether(range)))
    return Whereabouts::kTogether;
  return memory_ && memory_->IsLightlyPatched() ? Whereabouts::kPatched : Whereabouts::kElsewhere;
}

std::optional<Pager::Loan> Contents::LendFromMemory(ByteRange range) const {
  if (memory_) return memory_->Lend(range);
  if (!excerpt_.range.Contains(range)) return std::nullopt;
  const std::span bytes(excerpt_.buffer->host_data() + (range.begin - excerpt_.range.begin),
                        range.size());
  return Loan{std::make_shared<Buffer>(bytes, excerpt_.buffer)};
}

std::optional<Pager::Loan> Contents::Lend(ByteRange range) {
  const MutexLock lock(mutex_);
  NoteUse();
  return LendFromMemory(range);
}

absl::Status Contents::ReadDisk(std::int64_t offset, std::span<std::byte> to, Stream& host) const {
  if (to.empty()) return absl::OkStatus();
  const std::shared_ptr<const OnDisk> disk = on_disk();
  const absl::Status status = ReadFromDisk(disk->rows, offset, to, host);
  return status.ok() ? status : WithContext("read " + Quoted(disk->name), status);
}

void Contents::NoteSharedRead(std::int64_t bytes, Stream& host) {
  spent_bytes_ += bytes;
  if (spent_bytes_ < size_) return;
  spent_bytes_ = 0;
  absl::StatusOr<StreamLease> lease = StreamBeside(host, owner_);
  if (!lease.ok()) return;
  Streams streams(*std::move(lease), /*residency=*/nullptr);
  const absl::StatusOr<Executor> owners = Executor::Create(streams, Placement::kHost);
  const Busy busy(*this);
  // The read does not need this, and so goes ahead whatever comes of it.
  if (owners.ok() && size_ <= LargestKept(*owners)) Join(*owners).IgnoreError();
}

absl::Status Contents::Read(std::int64_t offset, std::span<std::byte> to, Stream& host) {
  MutexLock lock(mutex_);
  if (!memory_ && !is_owned_by(host.account())) NoteSharedRead(std::ssize(to), host);
  if (memory_) return memory_->Read(offset, to, host);
  lock.unlock();
  return ReadDisk(offset, to, host);
}

absl::StatusOr<Tensor> Contents::CopyOf(const Executor& host, ByteRange range) const {
  TY_ASSIGN_OR_RETURN(Tensor copy, host.AllocateBytes(range.size()));
  const std::span to(copy.host_data(), range.size());
  TY_RETURN_IF_ERROR(memory_ ? memory_->Read(range.begin, to, host.stream())
                             : ReadDisk(range.begin, to, host.stream()));
  return copy;
}

absl::Status Contents::Join(const Executor& host) {
  if (memory_) {
    absl::Status joined = memory_->Join(host);
    if (!absl::IsResourceExhausted(joined) || on_disk() == nullptr) return joined;
    // There may be room for the bytes once, if not twice.
    memory_.reset();
  }
  excerpt_ = {};
  TY_ASSIGN_OR_RETURN(const Tensor copy, CopyOf(host, {0, size_}));
  memory_.emplace(copy);
  if (wanted_in_memory_ != nullptr) *wanted_in_memory_ = true;
  return absl::OkStatus();
}

bool Contents::WantsAll(const Need& need) const {
  return 2 * need.touched >= size_ || spent_bytes_ >= size_;
}

bool Contents::MayHoldAll(const Executor& executor, const Need& need) const {
  if (2 * need.bytes >= size_) return size_ <= MemoryCapacity(executor);
  // An op's results and workspace are seldom more than a few times what it reads.
  return size_ <= LargestKept(executor) && size_ + (4 * need.bytes) <= MemoryCapacity(executor);
}

absl::StatusOr<std::optional<Pager::Loan>> Contents::FetchToHost(const Executor& host,
                                                                 const Need& need, bool may_join) {
  // A loan keeps the whole name in memory, which could leave the op no room for its results.
  const bool may_hold_all = on_disk() == nullptr || MayHoldAll(host, need);
  if (memory_ && !may_hold_all) return std::nullopt;
  if (std::optional<Loan> loan = LendFromMemory(need.range)) return loan;
  if (may_join && may_hold_all && WantsAll(need)) {
    spent_bytes_ = 0;
    const absl::Status joined = Join(host);
    if (joined.ok()) return LendFromMemory(need.range);
    // Neither a shortage nor a damaged block elsewhere need stop this op.
    TY_RETURN_IF_ERROR(host.stream().CancellationStatus());
  }
  if (may_join) spent_bytes_ += need.touched;
  if (memory_ || need.range.size() > 2 * need.bytes || need.range.size() > need.touched)
    return std::nullopt;
  excerpt_ = {};
  const absl::StatusOr<Tensor> copy = CopyOf(host, need.range);
  if (!copy.ok() && !absl::IsResourceExhausted(copy.status())) return copy.status();
  if (copy.ok()) excerpt_ = {need.range, copy->buffer()};
  return LendFromMemory(need.range);
}

absl::StatusOr<std::optional<Pager::Loan>> Contents::FetchToAccelerator(const Executor& executor,
                                                                        const Need& need) {
  if (std::optional<Loan> loan = mirror_.Lend(need.range)) return loan;
  const Executor host = executor.OnHost();
  if (WantsAll(need) && MayHoldAll(executor, need)) {
    spent_bytes_ = 0;
    absl::StatusOr<Loan> loan =
        mirror_.Complete(executor, size_, [&](ByteRange range) -> absl::StatusOr<Tensor> {
          mutex_.AssumeHeld();
          const std::optional<Loan> lent = LendFromMemory(range);
          if (!lent) return CopyOf(host, range);
          return Tensor::Over(lent->buffer, {DType::kUint8, {range.size()}}, Placement::kHost);
        });
    if (loan.ok()) loan->offset = need.range.begin;
    if (!absl::IsResourceExhausted(loan.status()) && !absl::IsDataLoss(loan.status())) return loan;
  }
  spent_bytes_ += need.touched;
  return FetchToHost(host, need, /*may_join=*/false);
}

absl::StatusOr<std::optional<Pager::Loan>> Contents::Fetch(const Executor& executor,
                                                           const Need& need) {
  const MutexLock lock(mutex_);
  const Busy busy(*this);
  return AsOwner(executor, [&](const Executor& owners) {
    mutex_.AssumeHeld();
    return owners.placement() == Placement::kHost ? FetchToHost(owners, need, /*may_join=*/true)
                                                  : FetchToAccelerator(owners, need);
  });
}

}  // namespace tensoryard

#include "engine/runtime/name_steps.h"

#include <algorithm>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

template <typename Named>
std::int64_t BytesHeldBy(const std::vector<Named>& group) {
  std::int64_t bytes = 0;
  for (const Named& each : group) bytes += std::ssize(each.name) + std::int64_t{sizeof(Named)};
  return bytes;
}

class Updating final : public Step {
 public:
  Updating(NameStore& names, std::vector<Change> changes, Values operands,
           Callback<absl::StatusOr<NameInfos>> done)
      : names_(names), changes_(std::move(changes)), done_(std::move(done)) {
    inputs = std::move(operands);
    // A fault on the GPU must fail the store, and not some later reader.
    follows_accelerator = true;
    needs_admission = true;
    reports_errors = true;
    held_bytes = BytesHeldBy(changes_);
    for (const Change& change : changes_) {
      held_bytes += std::ssize(change.new_name) + (change.attrs ? std::ssize(*change.attrs) : 0) +
                    (change.index ? std::ssize(std::as_bytes(std::span(change.index->ranges))) : 0);
    }
  }

  bool Admit(absl::AnyInvocable<void()> wake) override {
    NameLocks::Claim& claim = claim_.emplace(names_.locks());
    if (changes_[0].kind == Change::Kind::kDeleteAll)
      return claim.JoinAll(changes_[0].name, std::move(wake));
    std::vector<std::string> locked;
    for (const Change& change : changes_) {
      locked.push_back(change.name);
      if (!change.new_name.empty()) locked.push_back(change.new_name);
    }
    return claim.Join(locked, std::move(wake));
  }

  absl::StatusOr<Demand> Prepare() override {
    for (const ValuePtr& input : std::exchange(inputs, {})) {
      const Tensor& operand = operands_.emplace_back(*input->get());
      TY_RETURN_IF_ERROR(operand.buffer()->ResolveDoubts());
    }
    Demand demand = {.nanoseconds = 1e3 * static_cast<double>(changes_.size()),
                     .uses_disk = names_.is_durable()};
    const Tensor* operand = operands_.data();
    for (const Change& change : changes_) {
      // The name may be on the GPU even if the operand is not.
      demand.may_block |=
          change.kind != Change::Kind::kStore && change.kind != Change::Kind::kDelete;
      // How long these take shows only when they run. They go to workers that clients' small
      // calls do not depend on.
      demand.uses_disk |= change.kind == Change::Kind::kRemoveRows ||
                          change.kind == Change::Kind::kAssign ||
                          change.kind == Change::Kind::kDeleteAll;
      if (change.takes_values()) AddDemand(change, *operand++, demand);
      if (change.takes_rows()) ++operand;
    }
    return demand;
  }

  absl::Status Run(Streams& streams) override {
    TY_ASSIGN_OR_RETURN(NameInfos infos, names_.Update(changes_, operands_, streams));
    Finish(std::move(infos));
    return absl::OkStatus();
  }

  void Fail(const absl::Status& error) override { Finish(error); }

 private:
  static void AddDemand(const Change& change, const Tensor& values, Demand& demand) {
    const bool computes = change.kind == Change::Kind::kAccumulate ||
                          values.buffer()->bytes() > 2 * values.byte_size();
    if (computes) demand.nanoseconds += 3 * static_cast<double>(values.element_count());
    demand.may_block |= values.host_data() == nullptr;
    // Copying a long append to its place is brief, and so should not wait its turn for a core.
    demand.uses_disk |= values.is_paged() ||
                        (change.kind == Change::Kind::kAppend && values.byte_size() > 4 * kMiB);
  }

  void Finish(absl::StatusOr<NameInfos> outcome) {
    operands_.clear();
    claim_.reset();
    done_(std::move(outcome));
  }

  NameStore& names_;
  const std::vector<Change> changes_;
  Callback<absl::StatusOr<NameInfos>> done_;
  std::optional<NameLocks::Claim> claim_;
  std::vector<Tensor> operands_;
};

class Loading final : public Step {
 public:
  using TakeSnapshots = absl::AnyInvocable<absl::StatusOr<std::vector<Stored>>()>;

  Loading(TakeSnapshots take, Values values, Callback<absl::StatusOr<NameInfos>> done)
      : take_(std::move(take)), values_(std::move(values)), done_(std::move(done)) {
    reports_errors = true;
  }

  absl::StatusOr<Demand> Prepare() override {
    TY_ASSIGN_OR_RETURN(snapshots_, take_());
    return Demand{.nanoseconds = 1e3 * static_cast<double>(snapshots_.size()),
                  .uses_disk = !std::ranges::all_of(snapshots_, &Stored::is_ready)};
  }

  absl::Status Run(Streams& streams) override {
    TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
    std::vector<Tensor> tensors;
    for (const Stored& snapshot : snapshots_) {
      TY_ASSIGN_OR_RETURN(Tensor tensor, snapshot.AsTensor(host));
      tensors.push_back(std::move(tensor));
    }
    NameInfos infos;
    for (const Stored& snapshot : std::exchange(snapshots_, {}))
      infos.push_back(snapshot.Described());
    for (std::size_t i = 0; i < tensors.size(); ++i) values_[i]->Set(std::move(tensors[i]));
    for (std::size_t i = tensors.size(); i < values_.size(); ++i)
      values_[i]->Set(absl::NotFoundError("no name was loaded to this handle"));
    if (done_) done_(std::move(infos));
    return absl::OkStatus();
  }

  void Fail(const absl::Status& error) override {
    snapshots_.clear();
    for (const ValuePtr& value : values_) value->Set(error);
    if (done_) done_(error);
  }

 private:
  TakeSnapshots take_;
  const Values values_;
  Callback<absl::StatusOr<NameInfos>> done_;
  std::vector<Stored> snapshots_;
};

absl::StatusOr<std::vector<Stored>> SnapshotWithoutPrefix(const VisibleNames& names,
                                                          const std::string& prefix,
                                                          std::size_t most) {
  // What is said of the names must fit in one reply.
  constexpr std::int64_t kMostDescribed = 2 * kMiB;
  std::vector<Stored> snapshots = names.SnapshotAll(prefix, most + 1);
  if (snapshots.size() > kMaxLoadedByPrefix) {
    return ResourceExhausted("more than %d names start with %s; load them by longer prefixes",
                             kMaxLoadedByPrefix, Quoted(prefix));
  }
  if (snapshots.size() > most) {
    return absl::OutOfRangeError(
        absl::StrFormat("more than %d names start with %s", most, Quoted(prefix)));
  }
  std::int64_t described = 0;
  for (Stored& snapshot : snapshots) {
    snapshot.info.name.erase(0, prefix.size());
    described += std::ssize(snapshot.info.name) + (std::int64_t{9} * snapshot.info.type.rank());
  }
  if (described <= kMostDescribed) return snapshots;
  return ResourceExhausted(
      "the names that start with %s take more than %s; load them by longer prefixes",
      Quoted(prefix), FormatBytes(kMostDescribed));
}

}  // namespace

std::unique_ptr<Step> UpdateStep(NameStore& names, std::vector<Change> changes, Values operands,
                                 Callback<absl::StatusOr<NameInfos>> done) {
  return std::make_unique<Updating>(names, std::move(changes), std::move(operands),
                                    std::move(done));
}

std::unique_ptr<Step> LoadStep(const VisibleNames& names, std::vector<Wanted> wanted, Values values,
                               Callback<absl::StatusOr<NameInfos>> done) {
  const std::int64_t held_bytes = BytesHeldBy(wanted);
  auto step = std::make_unique<Loading>(
      [&names, wanted = std::move(wanted)] { return names.Snapshot(wanted); }, std::move(values),
      std::move(done));
  step->held_bytes = held_bytes;
  return step;
}

std::unique_ptr<Step> LoadAllStep(const VisibleNames& names, std::string prefix, Values values,
                                  Callback<absl::StatusOr<NameInfos>> done) {
  const std::size_t most = values.size();
  auto step =
      std::make_unique<Loading>([&names, prefix = std::move(prefix),
                                 most] { return SnapshotWithoutPrefix(names, prefix, most); },
                                std::move(values), std::move(done));
  step->held_bytes = static_cast<std::int64_t>(kMaxNameBytes + (most * sizeof(Value)));
  return step;
}

}  // namespace tensoryard

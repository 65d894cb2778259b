#include "engine/runtime/name_steps.h"

#include <algorithm>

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
  }

  bool Admit(absl::AnyInvocable<void()> wake) override {
    std::vector<std::string> locked(changes_.size());
    std::ranges::transform(changes_, locked.begin(), &Change::name);
    return claim_.emplace(names_.locks()).Join(locked, std::move(wake));
  }

  absl::StatusOr<Demand> Prepare() override {
    Demand demand = {.nanoseconds = 1e3 * static_cast<double>(changes_.size()),
                     .uses_disk = names_.is_durable()};
    const ValuePtr* input = inputs.data();
    for (const Change& change : changes_) {
      if (change.kind == Change::Kind::kDelete) continue;
      const Tensor& operand = operands_.emplace_back(*(*input++)->get());
      TY_RETURN_IF_ERROR(operand.buffer()->ResolveDoubts());
      const bool computes = change.kind == Change::Kind::kAccumulate ||
                            operand.buffer()->bytes() > 2 * operand.byte_size();
      if (computes) demand.nanoseconds += 3 * static_cast<double>(operand.element_count());
      // The name may be on the GPU even if the operand is not.
      demand.may_block |= change.kind != Change::Kind::kStore || operand.host_data() == nullptr;
    }
    inputs.clear();
    return demand;
  }

  absl::Status Run(Streams& streams) override {
    TY_ASSIGN_OR_RETURN(NameInfos infos, names_.Update(changes_, operands_, streams));
    Finish(std::move(infos));
    return absl::OkStatus();
  }

  void Fail(const absl::Status& error) override { Finish(error); }

 private:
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
  Loading(NameStore& names, std::vector<Wanted> wanted, Values values,
          Callback<absl::StatusOr<NameInfos>> done)
      : names_(names),
        wanted_(std::move(wanted)),
        values_(std::move(values)),
        done_(std::move(done)) {
    reports_errors = true;
    held_bytes = BytesHeldBy(wanted_);
  }

  absl::StatusOr<Demand> Prepare() override {
    TY_ASSIGN_OR_RETURN(snapshots_, names_.Snapshot(wanted_));
    Demand demand = {.nanoseconds = 1e3 * static_cast<double>(wanted_.size())};
    for (const auto& [info, rows] : snapshots_) {
      if (rows.is_joined()) continue;
      demand.nanoseconds += static_cast<double>(info.type.byte_size()) / 4;
      demand.may_block = true;
      demand.uses_disk |= names_.is_durable();
    }
    // By the time a worker is free, another session may have done the joining.
    if (demand.may_block) snapshots_.clear();
    return demand;
  }

  absl::Status Run(Streams& streams) override {
    std::vector<Existing> snapshots = std::exchange(snapshots_, {});
    if (snapshots.empty()) {
      TY_ASSIGN_OR_RETURN(snapshots, names_.Snapshot(wanted_));
    }
    NameInfos infos;
    std::vector<Tensor> tensors;
    for (Existing& snapshot : snapshots) {
      TY_ASSIGN_OR_RETURN(NamedTensor named, names_.Load(std::move(snapshot), streams));
      infos.push_back(std::move(named.info));
      tensors.push_back(std::move(named.tensor));
    }
    for (std::size_t i = 0; i < values_.size(); ++i) values_[i]->Set(std::move(tensors[i]));
    if (done_) done_(std::move(infos));
    return absl::OkStatus();
  }

  void Fail(const absl::Status& error) override {
    for (const ValuePtr& value : values_) value->Set(error);
    if (done_) done_(error);
  }

 private:
  NameStore& names_;
  const std::vector<Wanted> wanted_;
  const Values values_;
  Callback<absl::StatusOr<NameInfos>> done_;
  std::vector<Existing> snapshots_;
};

}  // namespace

std::unique_ptr<Step> UpdateStep(NameStore& names, std::vector<Change> changes, Values operands,
                                 Callback<absl::StatusOr<NameInfos>> done) {
  return std::make_unique<Updating>(names, std::move(changes), std::move(operands),
                                    std::move(done));
}

std::unique_ptr<Step> LoadStep(NameStore& names, std::vector<Wanted> wanted, Values values,
                               Callback<absl::StatusOr<NameInfos>> done) {
  return std::make_unique<Loading>(names, std::move(wanted), std::move(values), std::move(done));
}

}  // namespace tensoryard

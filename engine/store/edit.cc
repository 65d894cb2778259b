#include "engine/store/edit.h"

#include <algorithm>

#include "engine/memory/paging.h"
#include "engine/store/accumulation.h"
#include "engine/store/marked_names.h"

namespace tensoryard {
namespace {

absl::Status CheckVersion(const Change& change, const std::optional<Stored>& existing) {
  const std::uint64_t actual = existing ? existing->info.version : 0;
  if (change.if_version.value_or(actual) == actual) return absl::OkStatus();
  const std::string found =
      existing ? absl::StrFormat("is at version %d", actual) : "does not exist";
  return WithKind(
      absl::AbortedError(absl::StrFormat("%s %s, and if_version is %d", Quoted(change.name), found,
                                         change.if_version.value_or(0))),
      ErrorKind::kVersionConflict);
}

void SetAttrsAndTtl(const Change& change, const std::optional<Stored>& existing, Edit& edit) {
  const bool keeps = existing && change.kind != Change::Kind::kStore;
  const bool has_new_attrs = change.attrs != nullptr && !OnlyDescribesRows(change);
  edit.info.attrs = !has_new_attrs && keeps ? existing->info.attrs : change.attrs;
  edit.info.expires_at = keeps ? existing->info.expires_at : std::nullopt;
  edit.ttl_seconds = change.ttl_seconds;
}

// A small view would keep all of its buffer alive for as long as the name lasts.
absl::StatusOr<Tensor> Detached(const Tensor& tensor, Streams& streams) {
  if (tensor.is_paged() || tensor.buffer()->bytes() <= 2 * tensor.byte_size()) return tensor;
  const bool on_host = tensor.host_data() != nullptr;
  TY_ASSIGN_OR_RETURN(const Executor executor,
                      Executor::Create(streams, on_host ? Placement::kHost : tensor.placement()));
  TY_ASSIGN_OR_RETURN(const Tensor copy, executor.Copy(tensor, tensor.dtype()));
  return copy.PlacedOn(tensor.placement());
}

// Plans one change to one name.
class EditPlanner {
 public:
  EditPlanner(const Executor& host, const Change& change, const Stored* existing, bool is_durable)
      : host_(host), change_(change), existing_(existing), is_durable_(is_durable) {}

  absl::StatusOr<Edit> Store(const Tensor& tensor) const {
    Edit edit = {
        .info = {.name = change_.name, .type = tensor.type(), .placement = tensor.placement()}};
    if (!tensor.is_paged() || is_durable_) {
      TY_ASSIGN_OR_RETURN(const Tensor detached, Detached(tensor, host_.streams()));
      if (is_durable_ && !tensor.is_paged()) TY_RETURN_IF_ERROR(host_.Data(detached).status());
      edit.whole = detached;
      return edit;
    }
    // A small name's loads have its type built in, so only a large one can be shared. Another
    // tenant's is copied, or its memory would stay on that tenant's account.
    auto rows = std::dynamic_pointer_cast<Contents>(tensor.buffer()->pager());
    if (rows != nullptr && !rows->is_small() && rows->is_owned_by(host_.stream().account()) &&
        tensor.is_dense() && tensor.fills_buffer()) {
      edit.shared = std::move(rows);
      return edit;
    }
    TY_ASSIGN_OR_RETURN(const Tensor copy, host_.Copy(tensor, tensor.dtype()));
    edit.whole = copy;
    return edit;
  }

  absl::StatusOr<Edit> Append(const Tensor& rows) const {
    if (rows.rank() == 0) return InvalidArgument("needs rows along axis 0, got a scalar");
    const std::int64_t count = rows.shape()[0];
    const Tensor wanted =
        rows.Part(0, count - std::min(count, change_.keep_last.value_or(count)), count);
    if (existing_ == nullptr) return Store(wanted);
    TY_ASSIGN_OR_RETURN(const Tensor values, ForPatches(wanted));
    return Patching(Appending(existing_->AsPaged(), values, change_.keep_last));
  }

  absl::StatusOr<Edit> Assign(std::span<const Tensor> operands) const {
    TY_ASSIGN_OR_RETURN(const Tensor values, ForPatches(operands[0]));
    const Tensor old = existing_->AsPaged();
    return Patching(change_.index ? Assigning(host_, old, *change_.index, values)
                                  : AssigningRows(host_, old, operands[1], values));
  }

  absl::StatusOr<Edit> RemoveRows(std::span<const Tensor> operands) const {
    const Tensor old = existing_->AsPaged();
    return Patching(change_.index ? Removing(host_, old, change_.index->ranges[0])
                                  : Removing(host_, old, operands[0]));
  }

 private:
  absl::StatusOr<Tensor> ForPatches(const Tensor& values) const {
    if (values.is_paged()) return values;
    TY_ASSIGN_OR_RETURN(const Tensor detached, Detached(values, host_.streams()));
    TY_RETURN_IF_ERROR(host_.Data(detached).status());
    return detached.PlacedOn(Placement::kHost);
  }

  absl::StatusOr<Edit> Patching(absl::StatusOr<PartialChange> partial) const {
    TY_RETURN_IF_ERROR(partial.status());
    Edit edit = {.info = existing_->info,
                 .patcher = std::move(partial->patcher),
                 .patched = existing_->rows};
    edit.info.type = std::move(partial->new_type);
    absl::Status status = PatchInMemory(edit);
    if (status.ok()) return edit;
    if (!is_durable_ || !absl::IsResourceExhausted(status)) return status;
    edit.memory_splices.reset();
    edit.replacements.clear();
    return edit;
  }

  absl::Status PatchInMemory(Edit& edit) const {
    TY_RETURN_IF_ERROR(edit.patched->Unfold(host_));
    edit.patched->LoadIfWanted(host_);
    const std::int64_t size = edit.info.type.byte_size();
    const bool outgrows = size > edit.patched->size() && size > LargestKept(host_);
    if (is_durable_ && (outgrows || !edit.patched->has_rows_in_memory())) return absl::OkStatus();
    MemoryRows::Splices& splices = edit.memory_splices.emplace();
    const DType dtype = edit.info.type.dtype;
    return edit.patcher([&](const Patch& patch) -> absl::Status {
      Splice<MemoryRows::Piece>& splice = splices.emplace_back();
      splice.range = patch.replaced;
      if (patch.values && patch.values->element_count() > 0) {
        // A loan from a name would keep that name's rows from moving.
        TY_ASSIGN_OR_RETURN(const Tensor dense, patch.values->is_paged()
                                                    ? host_.Copy(*patch.values, dtype)
                                                    : host_.Dense(*patch.values, dtype));
        splice.pieces.push_back({dense.buffer(), dense.byte_offset(), dense.byte_size()});
      }
      edit.replacements.push_back({splice.range, splice.added_bytes()});
      return absl::OkStatus();
    });
  }

  const Executor& host_;
  const Change& change_;
  const Stored* const existing_;
  const bool is_durable_;
};

}  // namespace

absl::StatusOr<Edit> PlanEdit(const Change& change, std::span<const Tensor> operands,
                              const std::optional<Stored>& existing, bool is_durable,
                              Streams& streams) {
  TY_RETURN_IF_ERROR(CheckVersion(change, existing));
  TY_ASSIGN_OR_RETURN(const Executor host, Executor::Create(streams, Placement::kHost));
  const EditPlanner planner(host, change, existing ? &*existing : nullptr, is_durable);
  const auto doing = [&](std::string_view verb, absl::StatusOr<Edit> edit) -> absl::StatusOr<Edit> {
    if (!edit.ok())
      return WithContext(absl::StrFormat("%s %s", verb, Quoted(change.name)), edit.status());
    SetAttrsAndTtl(change, existing, *edit);
    return edit;
  };
  if (change.kind == Change::Kind::kStore) return doing("store", planner.Store(operands[0]));
  if (existing) TY_RETURN_IF_ERROR(CheckSuitsMark(change, operands, existing->info));
  if (change.kind == Change::Kind::kAppend) return doing("append to", planner.Append(operands[0]));
  if (change.kind == Change::Kind::kAccumulate) {
    const absl::StatusOr<Tensor> sum = Accumulated(existing, operands[0], change.alpha, streams);
    absl::StatusOr<Edit> edit = sum.ok() ? planner.Store(*sum) : sum.status();
    return doing("accumulate into", std::move(edit));
  }
  if (!existing) return NoSuchName(change.name);
  if (change.kind == Change::Kind::kAssign) return doing("assign to", planner.Assign(operands));
  if (change.kind == Change::Kind::kRemoveRows)
    return doing("remove rows of", planner.RemoveRows(operands));
  return Edit{.info = existing->info, .deletes = true};
}

absl::StatusOr<std::pair<Edit, Edit>> PlanRename(const Change& change,
                                                 const std::optional<Stored>& existing) {
  TY_RETURN_IF_ERROR(CheckVersion(change, existing));
  if (!existing) return NoSuchName(change.name);
  Edit target = {.info = existing->info, .shared = existing->rows};
  target.info.name = change.new_name;
  SetAttrsAndTtl(change, existing, target);
  return std::pair(Edit{.info = existing->info, .deletes = true, .hands_over = true},
                   std::move(target));
}

}  // namespace tensoryard

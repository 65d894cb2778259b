// Session's calls on named tensors.

#include "client/renewer.h"
#include "client/stored_messages.h"

namespace tensoryard::client {
namespace {

v1::BasicIndex::Range RangeOf(const Slice& slice) {
  // This is beyond any extent.
  constexpr std::int64_t kFar = std::int64_t{1} << 62;
  v1::BasicIndex::Range range;
  range.set_start(slice.start.value_or(slice.step < 0 ? kFar : 0));
  range.set_stop(slice.stop.value_or(slice.step < 0 ? -kFar : kFar));
  range.set_step(slice.step);
  return range;
}

absl::Status ChangeToWire(const Connection& connection, const Change& change,
                          v1::Update::Change& out) {
  for (const std::string& text : {change.name, change.new_name, change.attrs.value_or("")})
    TY_RETURN_IF_ERROR(CheckIsText(text));
  out.set_name(change.name);
  if (change.value) {
    TY_ASSIGN_OR_RETURN(const std::uint64_t handle, connection.HandleOf(*change.value));
    out.set_handle(handle);
  } else if (TakesValues(change.kind)) {
    return InvalidArgument("the change of %s has no value", Quoted(change.name));
  }
  v1::ChangeRule& rule = *out.mutable_rule();
  if (change.rows) {
    TY_ASSIGN_OR_RETURN(const std::uint64_t handle, connection.HandleOf(*change.rows));
    out.set_rows(handle);
  } else if (TakesPart(change.kind) || !change.index.empty()) {
    v1::BasicIndex& index = *rule.mutable_index();
    for (const Slice& slice : change.index) *index.add_ranges() = RangeOf(slice);
  }
  rule.set_kind(static_cast<v1::ChangeRule::Kind>(change.kind));
  if (change.if_version) rule.set_if_version(*change.if_version);
  if (change.keep_last) rule.set_keep_last(*change.keep_last);
  rule.set_alpha(change.alpha.real());
  rule.set_alpha_imag(change.alpha.imag());
  rule.set_new_name(change.new_name);
  if (change.attrs) rule.set_attrs(*change.attrs);
  if (change.ttl) rule.set_ttl_seconds(change.ttl->count());
  return absl::OkStatus();
}

absl::StatusOr<v1::Reply> SendChanges(Connection& connection, std::span<const Change> changes) {
  v1::Update update;
  for (const Change& change : changes)
    TY_RETURN_IF_ERROR(ChangeToWire(connection, change, *update.add_changes()));
  return connection.pipeline().RequestChange(
      [&](v1::Command& command) { *command.mutable_update() = std::move(update); });
}

absl::StatusOr<StoredTensor> UpdateOne(const Session& session, const Change& change) {
  TY_ASSIGN_OR_RETURN(std::vector<StoredTensor> stored, session.Update({&change, 1}));
  return std::move(stored[0]);
}

}  // namespace

absl::StatusOr<Array> Index(const Array& array, const std::vector<Slice>& index) {
  IntList starts;
  IntList stops;
  IntList steps;
  for (const Slice& slice : index) {
    const v1::BasicIndex::Range range = RangeOf(slice);
    starts.push_back(range.start());
    stops.push_back(range.stop());
    steps.push_back(range.step());
  }
  TY_ASSIGN_OR_RETURN(
      const std::vector<Result> results,
      Call("slice", {array}, {{"starts", starts}, {"stops", stops}, {"steps", steps}}));
  return results[0].array;
}

absl::StatusOr<std::vector<StoredTensor>> Session::Update(std::span<const Change> changes) const {
  TY_ASSIGN_OR_RETURN(const v1::Reply reply,
                      renewer_->Run([&](Connection& each) { return SendChanges(each, changes); }));
  std::vector<StoredTensor> stored(changes.size());
  for (int i = 0; i < std::ssize(changes) && i < reply.group().tensors_size(); ++i) {
    const Change& change = changes[i];
    const std::string& name = change.kind == Change::Kind::kRename ? change.new_name : change.name;
    TY_ASSIGN_OR_RETURN(stored[i], StoredFromWire(name, reply.group().tensors(i)));
  }
  return stored;
}

absl::StatusOr<StoredTensor> Session::Store(std::string_view name, const Array& array,
                                            std::optional<std::uint64_t> if_version) const {
  return UpdateOne(*this, {.name = std::string(name), .value = array, .if_version = if_version});
}

absl::StatusOr<StoredTensor> Session::Append(std::string_view name, const Array& rows,
                                             std::optional<std::int64_t> keep_last) const {
  return UpdateOne(*this, {.name = std::string(name),
                           .value = rows,
                           .kind = Change::Kind::kAppend,
                           .keep_last = keep_last});
}

absl::StatusOr<StoredTensor> Session::Accumulate(std::string_view name, const Array& array,
                                                 std::complex<double> alpha) const {
  return UpdateOne(*this, {.name = std::string(name),
                           .value = array,
                           .kind = Change::Kind::kAccumulate,
                           .alpha = alpha});
}

absl::StatusOr<StoredTensor> Session::Assign(std::string_view name, std::vector<Slice> index,
                                             const Array& values) const {
  return UpdateOne(*this, {.name = std::string(name),
                           .value = values,
                           .kind = Change::Kind::kAssign,
                           .index = std::move(index)});
}

absl::StatusOr<StoredTensor> Session::AssignRows(std::string_view name, const Array& rows,
                                                 const Array& values) const {
  return UpdateOne(
      *this,
      {.name = std::string(name), .value = values, .kind = Change::Kind::kAssign, .rows = rows});
}

absl::StatusOr<StoredTensor> Session::RemoveRows(std::string_view name, const Array& rows) const {
  return UpdateOne(*this,
                   {.name = std::string(name), .kind = Change::Kind::kRemoveRows, .rows = rows});
}

absl::StatusOr<StoredTensor> Session::RemoveRows(std::string_view name, Slice rows) const {
  return UpdateOne(*this,
                   {.name = std::string(name), .kind = Change::Kind::kRemoveRows, .index = {rows}});
}

absl::StatusOr<StoredTensor> Session::Rename(std::string_view name,
                                             std::string_view new_name) const {
  return UpdateOne(*this, {.name = std::string(name),
                           .kind = Change::Kind::kRename,
                           .new_name = std::string(new_name)});
}

absl::StatusOr<std::int64_t> Session::DeleteAll(std::string_view prefix) const {
  TY_RETURN_IF_ERROR(CheckIsText(prefix));
  const auto fill = [&](v1::Command& command) {
    v1::Update::Change& change = *command.mutable_update()->add_changes();
    change.set_name(prefix);
    change.mutable_rule()->set_kind(v1::ChangeRule::KIND_DELETE_ALL);
  };
  TY_ASSIGN_OR_RETURN(const v1::Reply reply, renewer_->Run([&](Connection& each) {
    return each.pipeline().RequestChange(fill);
  }));
  return reply.group().tensors().empty() ? 0 : reply.group().tensors(0).deleted_names();
}

absl::StatusOr<std::vector<Result>> Session::LoadAll(std::string_view prefix) const {
  constexpr int kMostLoaded = 16384;
  TY_RETURN_IF_ERROR(CheckIsText(prefix));
  // Only the server knows how many names there are at that moment, and so how many handles.
  for (int most = 64;; most *= 4) {
    absl::StatusOr<std::vector<Result>> loaded =
        renewer_->Run([&](Connection& each) { return each.LoadAll(prefix, most); });
    if (!absl::IsOutOfRange(loaded.status()) || most == kMostLoaded) return loaded;
  }
}

absl::Status Session::Delete(std::string_view name) const {
  return UpdateOne(*this, {.name = std::string(name), .kind = Change::Kind::kDelete}).status();
}

absl::StatusOr<std::vector<Array>> Session::Load(std::span<const Wanted> wanted,
                                                 std::chrono::duration<double> timeout) const {
  v1::AwaitTensorsRequest request;
  for (const auto& [name, after] : wanted) {
    TY_RETURN_IF_ERROR(CheckIsText(name));
    v1::Wanted& out = *request.add_names();
    out.set_name(name);
    out.set_after(after);
  }
  const auto start = Link::Clock::now();
  return renewer_->Run([&](Connection& connection) -> absl::StatusOr<std::vector<Array>> {
    while (true) {
      absl::StatusOr<std::vector<Array>> arrays = connection.Load(request.names());
      const bool early =
          absl::IsNotFound(arrays.status()) || absl::IsDeadlineExceeded(arrays.status());
      if (!early || !(timeout.count() > 0)) return arrays;
      const auto left = timeout - (Link::Clock::now() - start);
      if (left.count() <= 0) {
        return absl::DeadlineExceededError(
            absl::StrFormat("after %g s, %s", timeout.count(), arrays.status().message()));
      }
      TY_RETURN_IF_ERROR(connection.link().Await(request, left));
    }
  });
}

absl::StatusOr<Array> Session::Load(std::string_view name, std::uint64_t after,
                                    std::chrono::duration<double> timeout) const {
  const Wanted wanted = {.name = std::string(name), .after = after};
  TY_ASSIGN_OR_RETURN(const std::vector<Array> arrays, Load({&wanted, 1}, timeout));
  return arrays.at(0);
}

absl::StatusOr<std::vector<Result>> Session::CallProgram(std::string_view name,
                                                         const std::vector<Operand>& operands,
                                                         std::span<const std::string> marks) const {
  TY_RETURN_IF_ERROR(CheckIsText(name));
  return renewer_->Run([&](Connection& each) { return each.CallProgram(name, operands, marks); });
}

absl::StatusOr<std::vector<StoredTensor>> Session::List(std::string_view prefix) const {
  TY_RETURN_IF_ERROR(CheckIsText(prefix));
  std::vector<StoredTensor> listed;
  v1::ListTensorsRequest request;
  request.set_prefix(prefix);
  while (true) {
    TY_ASSIGN_OR_RETURN(const auto page, renewer_->Query(&Stub::ListTensors, request));
    for (const v1::StoredTensor& stored : page.tensors()) {
      TY_ASSIGN_OR_RETURN(listed.emplace_back(), StoredFromWire(stored.name(), stored));
    }
    if (!page.more() || page.tensors().empty()) return listed;
    request.set_after(listed.back().name);
  }
}

}  // namespace tensoryard::client

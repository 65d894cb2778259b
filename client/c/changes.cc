// The C functions that change names.

#include "client/c/boundary.h"
#include "client/c/handles.h"
#include "client/c/options.h"
#include "client/c/values.h"

namespace tensoryard::c_client {
namespace {

using Kind = client::Change::Kind;

absl::StatusOr<Kind> KindFrom(int kind) {
  if (kind == TY_APPEND_STEP) return Kind::kAppend;
  if (const std::optional<Kind> known = ChangeKindFromNumber(kind)) return *known;
  return InvalidArgument("there is no kind of change %d", kind);
}

absl::Status ReadOptions(const ty_option* options, client::Change& change) {
  OptionReader reader(options);
  change.if_version = reader.Count("if_version");
  change.attrs = reader.Text("attrs");
  change.ttl = reader.Seconds("ttl");
  if (change.kind == Kind::kAppend) change.keep_last = reader.Count("keep_last");
  if (change.kind == Kind::kAccumulate) change.alpha = reader.Number("alpha").value_or(1);
  return reader.Finish();
}

absl::StatusOr<client::Change> ChangeFrom(const ty_change& given, const Uploader& uploader) {
  client::Change change;
  TY_ASSIGN_OR_RETURN(change.kind, KindFrom(given.kind));
  TY_ASSIGN_OR_RETURN(change.name, TextFrom(given.name, "name"));
  TY_ASSIGN_OR_RETURN(change.index, IndexFrom(given.index_count, given.index));
  TY_RETURN_IF_ERROR(ReadOptions(given.options, change));
  if (change.kind == Kind::kRename) {
    TY_ASSIGN_OR_RETURN(change.new_name, TextFrom(given.new_name, "new name"));
  }
  if (!Is(ValueKind::kNone, given.rows)) {
    if (!change.index.empty()) return InvalidArgument("a change takes an index or rows, not both");
    TY_ASSIGN_OR_RETURN(change.rows, uploader.ArrayOf(given.rows));
  }
  if (Is(ValueKind::kNone, given.value)) return change;
  TY_ASSIGN_OR_RETURN(client::Array value, uploader.ArrayOf(given.value));
  if (given.kind == TY_APPEND_STEP) {
    TY_ASSIGN_OR_RETURN(const auto row,
                        client::Call("expand_dims", {value}, {{"axes", IntList{0}}}));
    value = row[0].array;
  }
  change.value = std::move(value);
  return change;
}

ty_status ChangeOne(ty_session* session, const ty_change& change, std::uint64_t* version) {
  return ty_update(session, 1, &change, version);
}

}  // namespace

extern "C" {

ty_status ty_update(ty_session* session, int count, const ty_change* changes, uint64_t* versions) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    TY_ASSIGN_OR_RETURN(const auto given, ListFrom(changes, count, "changes"));
    return open.session.RepeatIfLost([&](const client::Session& each) -> absl::Status {
      std::vector<client::Change> group;
      for (const ty_change& change : given) {
        TY_ASSIGN_OR_RETURN(group.emplace_back(), ChangeFrom(change, {each, open.device}));
      }
      TY_ASSIGN_OR_RETURN(const std::vector<client::StoredTensor> stored, each.Update(group));
      for (int i = 0; versions != nullptr && i < count; ++i) versions[i] = stored[i].version;
      return absl::OkStatus();
    });
  });
}

ty_status ty_store(ty_session* session, const char* name, ty_value value, const ty_option* options,
                   uint64_t* version) {
  return ChangeOne(session, {.kind = TY_STORE, .name = name, .value = value, .options = options},
                   version);
}

ty_status ty_append(ty_session* session, const char* name, ty_value rows, const ty_option* options,
                    uint64_t* version) {
  return ChangeOne(session, {.kind = TY_APPEND, .name = name, .value = rows, .options = options},
                   version);
}

ty_status ty_append_step(ty_session* session, const char* name, ty_value step,
                         const ty_option* options, uint64_t* version) {
  return ChangeOne(
      session, {.kind = TY_APPEND_STEP, .name = name, .value = step, .options = options}, version);
}

ty_status ty_accumulate(ty_session* session, const char* name, ty_value value,
                        const ty_option* options, uint64_t* version) {
  return ChangeOne(
      session, {.kind = TY_ACCUMULATE, .name = name, .value = value, .options = options}, version);
}

ty_status ty_assign(ty_session* session, const char* name, int count, const ty_slice* index,
                    ty_value value, const ty_option* options, uint64_t* version) {
  return ChangeOne(session,
                   {.kind = TY_ASSIGN,
                    .name = name,
                    .value = value,
                    .index_count = count,
                    .index = index,
                    .options = options},
                   version);
}

ty_status ty_remove_rows(ty_session* session, const char* name, ty_slice rows,
                         const ty_option* options, uint64_t* version) {
  return ChangeOne(
      session,
      {.kind = TY_REMOVE_ROWS, .name = name, .index_count = 1, .index = &rows, .options = options},
      version);
}

ty_status ty_rename(ty_session* session, const char* name, const char* new_name,
                    const ty_option* options, uint64_t* version) {
  return ChangeOne(session,
                   {.kind = TY_RENAME, .name = name, .new_name = new_name, .options = options},
                   version);
}

ty_status ty_delete(ty_session* session, const char* name, const ty_option* options) {
  return ChangeOne(session, {.kind = TY_DELETE, .name = name, .options = options}, nullptr);
}

ty_status ty_delete_all(ty_session* session, const char* prefix, int64_t* count) {
  return Guarded([&]() -> absl::Status {
    TY_ASSIGN_OR_RETURN(const OpenSession open, Find(session));
    TY_ASSIGN_OR_RETURN(const std::string_view text, TextFrom(prefix, "prefix"));
    TY_ASSIGN_OR_RETURN(const std::int64_t deleted, open.session.DeleteAll(text));
    if (count != nullptr) *count = deleted;
    return absl::OkStatus();
  });
}

}  // extern "C"

}  // namespace tensoryard::c_client

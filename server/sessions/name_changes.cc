#include "server/sessions/name_changes.h"

#include "engine/core/status.h"

namespace tensoryard::server {
namespace {

bool RemovesAName(const Change& change) {
  using enum Change::Kind;
  return change.kind == kDelete || change.kind == kDeleteAll || change.kind == kRename;
}

void RecordRemoval(const Caller& caller, const Change& change, const NameInfos& outcome) {
  if (change.kind == Change::Kind::kDelete) {
    caller.Record("name_deleted", {{"name", change.name}});
  } else if (change.kind == Change::Kind::kRename) {
    caller.Record("name_renamed", {{"name", change.name}, {"to", change.new_name}});
  } else if (const std::int64_t count = outcome[0].deleted_names; count > 0) {
    caller.Record("prefix_deleted", {{"prefix", change.name}, {"count", std::to_string(count)}});
  }
}

}  // namespace

absl::Status CheckMayChange(const Caller& caller, std::span<const Change> changes) {
  if (!caller.grant->is_read_only) return caller.state.tenant.visible.CheckOwn(changes);
  return absl::PermissionDeniedError(
      absl::StrFormat("cannot change %s: the token is read-only", Quoted(changes[0].name)));
}

void ChangeNames(const Caller& caller, Session& session, std::vector<Change> changes,
                 Values operands, Callback<absl::StatusOr<NameInfos>> done) {
  if (absl::Status allowed = CheckMayChange(caller, changes); !allowed.ok())
    return done(std::move(allowed));
  std::vector<Change> removals;
  for (const Change& change : changes) {
    if (RemovesAName(change))
      removals.push_back({.name = change.name, .kind = change.kind, .new_name = change.new_name});
  }
  if (!removals.empty()) {
    done = [caller, removals = std::move(removals),
            reply = std::move(done)](absl::StatusOr<NameInfos> outcome) mutable {
      for (std::size_t i = 0; outcome.ok() && i < removals.size(); ++i)
        RecordRemoval(caller, removals[i], *outcome);
      reply(std::move(outcome));
    };
  }
  session.Update(std::move(changes), std::move(operands), std::move(done));
}

}  // namespace tensoryard::server

#include "formats/input_group.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "engine/core/suggestion.h"

namespace tensoryard::formats {
namespace {

absl::Status LabelledStatus(const std::string& label, const absl::Status& status) {
  return status.ok() ? status : WithContext(label, status);
}

void LabelNotes(const std::string& label, std::vector<std::string>& notes) {
  for (std::string& note : notes) note = absl::StrCat(label, ": ", note);
}

InputGroup::Member LabelledMember(InputGroup::Member member, const std::string& label) {
  member.type = [label, type = std::move(member.type)] {
    const absl::StatusOr<TensorType> found = type();
    return found.ok() ? found : WithContext(label, found.status());
  };
  member.open = [label, open = std::move(member.open)]() -> absl::StatusOr<InputArray> {
    absl::StatusOr<InputArray> array = open();
    if (!array.ok()) return WithContext(label, array.status());
    LabelNotes(label, array->notes);
    array->fill = [label, fill = std::move(array->fill)](std::int64_t offset, auto to) {
      return LabelledStatus(label, fill(offset, to));
    };
    return array;
  };
  return member;
}

absl::StatusOr<std::size_t> IndexOfKey(const InputGroup& group, const std::string& key) {
  if (key.empty() && group.members.size() == 1) return 0;
  if (!group.is_keyed) return InvalidArgument("it is one array, and has no %s", Quoted(key));
  std::vector<std::string> keys(group.members.size());
  std::ranges::transform(group.members, keys.begin(), &InputGroup::Member::key);
  if (const auto found = std::ranges::find(keys, key); found != keys.end())
    return found - keys.begin();
  if (key.empty()) {
    return InvalidArgument(
        "it holds several arrays; pick one of %s as FILE:KEY, or store them all with "
        "'tensoryard put PREFIX/ FILE'",
        QuotedList(keys));
  }
  return InvalidArgument("it has no array %s; pick one of %s as FILE:KEY%s", Quoted(key),
                         QuotedList(keys), DidYouMean(key, keys));
}

}  // namespace

InputGroup::Member OpenedMember(std::string key, absl::StatusOr<InputArray> array) {
  const auto type = array.ok() ? absl::StatusOr<TensorType>(array->type) : array.status();
  // It is shared, so that copying the member does not copy the elements that `fill` may hold.
  auto shared = std::make_shared<absl::StatusOr<InputArray>>(std::move(array));
  return {.key = std::move(key),
          .type = [type] { return absl::StatusOr<TensorType>(type); },
          .open = [shared = std::move(shared)] { return std::move(*shared); }};
}

absl::StatusOr<InputGroup> GroupOfOne(absl::StatusOr<InputArray> array) {
  if (!array.ok()) return array.status();
  return InputGroup{.members = {OpenedMember("", std::move(array))}, .is_keyed = false};
}

absl::StatusOr<InputGroup> GroupOfSparse(absl::StatusOr<SparseEntries> matrix) {
  if (!matrix.ok()) return matrix.status();
  const auto shared = std::make_shared<SparseEntries>(*std::move(matrix));
  const InputGroup::Member dense = {.type = [shared] { return shared->DenseType(); },
                                    .open = [shared] { return AsDense(std::move(*shared)); }};
  return InputGroup{.members = {dense}, .is_keyed = false, .sparse = shared};
}

absl::StatusOr<InputArray> PickArray(const InputGroup& group, const std::string& key) {
  const absl::StatusOr<std::size_t> index = IndexOfKey(group, key);
  if (!index.ok()) return WithContext(group.label, index.status());
  TY_ASSIGN_OR_RETURN(InputArray array, group.members[*index].open());
  array.fill = [fill = std::move(array.fill), verify = group.verify,
                bytes = array.type.byte_size()](std::int64_t offset, std::span<std::byte> to) {
    TY_RETURN_IF_ERROR(fill(offset, to));
    return offset + std::ssize(to) == bytes ? verify() : absl::OkStatus();
  };
  return array;
}

InputGroup Labelled(InputGroup group, const std::string& label, bool names_keys) {
  group.label = label;
  for (InputGroup::Member& member : group.members) {
    const std::string own = names_keys ? absl::StrCat(label, ", ", Quoted(member.key)) : label;
    member = LabelledMember(std::move(member), own);
  }
  LabelNotes(label, group.notes);
  group.verify = [label, verify = std::move(group.verify)] {
    return LabelledStatus(label, verify());
  };
  return group;
}

}  // namespace tensoryard::formats

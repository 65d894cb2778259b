#include "formats/shards.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

constexpr std::string_view kWeightMap = "weight_map";

// An index often comes from a stranger, so it may name only plain files in or below its folder.
absl::StatusOr<std::string> PathOfShard(const std::string& index_path, const std::string& name) {
  const std::filesystem::path relative = name;
  if (relative.is_absolute() || std::ranges::count(relative, "..") > 0)
    return InvalidArgument("its shard %s is outside its folder", Quoted(name));
  const std::filesystem::path folder = std::filesystem::path(index_path).parent_path();
  const std::filesystem::path path = (folder.empty() ? "." : folder) / relative;
  std::error_code ignored;
  if (!is_regular_file(path, ignored))
    return NotFound("its shard %s is not a file beside it", Quoted(name));
  return path.string();
}

absl::Status AddShard(InputGroup shard, std::set<std::string> wanted, InputGroup& all) {
  for (InputGroup::Member& member : shard.members) {
    if (wanted.erase(member.key) > 0) {
      all.members.push_back(std::move(member));
    } else {
      all.notes.push_back(absl::StrFormat("skipped %s in %s, which is not where it is listed",
                                          Quoted(member.key), shard.label));
    }
  }
  if (!wanted.empty())
    return InvalidArgument("it lists %s in %s, which lacks it", Quoted(*wanted.begin()),
                           shard.label);
  all.metadata.merge(shard.metadata);
  return absl::OkStatus();
}

}  // namespace

bool IsShardIndex(const Json& document) {
  if (!document.contains(kWeightMap)) return false;
  const Json& map = document.at(kWeightMap);
  return map.is_object() && !map.empty() &&
         std::ranges::all_of(map, [](const Json& file) { return file.is_string(); });
}

absl::StatusOr<InputGroup> ReadShards(const Json& index, const std::string& index_path,
                                      OpenShard open) {
  std::map<std::string, std::set<std::string>> keys_by_file;
  for (const auto& [key, file] : index.at(kWeightMap).items())
    keys_by_file[file.get<std::string>()].insert(key);
  InputGroup all;
  std::vector<std::function<absl::Status()>> checks;
  for (auto& [file, keys] : keys_by_file) {
    TY_ASSIGN_OR_RETURN(const std::string path, PathOfShard(index_path, file));
    absl::StatusOr<InputGroup> shard = open(path);
    if (!shard.ok()) return WithContext(Quoted(file), shard.status());
    InputGroup labelled = Labelled(*std::move(shard), Quoted(file), /*names_keys=*/false);
    checks.push_back(labelled.verify);
    TY_RETURN_IF_ERROR(AddShard(std::move(labelled), std::move(keys), all));
  }
  all.verify = [checks = std::move(checks)] {
    for (const auto& check : checks) TY_RETURN_IF_ERROR(check());
    return absl::OkStatus();
  };
  return all;
}

}  // namespace tensoryard::formats

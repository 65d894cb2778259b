#include "formats/json_document.h"

#include <vector>

#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

// Builds a document as the library's parser reports its parts, by calling these by name.
class CheckedBuilder {
 public:
  static constexpr std::size_t kDeepest = 128;

  explicit CheckedBuilder(Json& root) : root_(root) {}

  const absl::Status& status() const { return status_; }

  bool null() { return Add(nullptr); }
  bool boolean(bool value) { return Add(value); }
  bool number_integer(std::int64_t value) { return Add(value); }
  bool number_unsigned(std::uint64_t value) { return Add(value); }
  bool number_float(double value, const std::string& /*text*/) { return Add(value); }
  bool string(std::string& value) { return Add(std::move(value)); }
  bool binary(Json::binary_t& value) { return Add(std::move(value)); }
  bool start_object(std::size_t /*size*/) { return Enter(Json::object()); }
  bool start_array(std::size_t /*size*/) { return Enter(Json::array()); }
  bool end_object() { return Leave(); }
  bool end_array() { return Leave(); }

  bool key(std::string& name) {
    if (open_.back()->contains(name))
      status_ = InvalidArgument("it has the key %s twice", Quoted(name));
    key_ = std::move(name);
    return status_.ok();
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) {
    const std::string_view what = error.what();
    status_ = InvalidArgument("it is not JSON: %s", Quoted(what.substr(what.find(' ') + 1)));
    return false;
  }

 private:
  Json& Place(Json value) {
    if (open_.empty()) return root_ = std::move(value);
    Json& parent = *open_.back();
    if (parent.is_array()) return parent.emplace_back(std::move(value));
    return parent[key_] = std::move(value);
  }

  bool Add(Json value) {
    Place(std::move(value));
    return true;
  }

  bool Enter(Json container) {
    open_.push_back(&Place(std::move(container)));
    if (open_.size() > kDeepest)
      status_ = InvalidArgument("its values nest deeper than %d", kDeepest);
    return status_.ok();
  }

  bool Leave() {
    open_.pop_back();
    return true;
  }

  Json& root_;
  // The containers that have started and not ended, from the outermost.
  std::vector<Json*> open_;
  std::string key_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Json> ParseJson(std::string_view text) {
  absl::StatusOr<Json> root(std::in_place);
  CheckedBuilder builder(*root);
  if (!Json::sax_parse(text, &builder)) return builder.status();
  return root;
}

std::string JsonText(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace tensoryard::formats

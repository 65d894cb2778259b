#include "formats/literal.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "engine/core/status.h"
#include "formats/numbers.h"

namespace tensoryard::formats {
namespace {

class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : text_(text), rest_(text) {}

  absl::StatusOr<HostArray> Parse() {
    TY_ASSIGN_OR_RETURN(Shape shape, Item(0));
    if (!Next().empty()) return Expected("the end");
    return ToArray(numbers_, {.dtype = CommonDType(numbers_), .shape = std::move(shape)});
  }

 private:
  std::string_view& Next() { return rest_ = absl::StripLeadingAsciiWhitespace(rest_); }
  std::size_t position() const { return text_.size() - rest_.size() + 1; }

  absl::Status Expected(std::string_view what) {
    return InvalidArgument("expected %s at character %d, found %s", what, position(),
                           rest_.empty() ? "the end" : Quoted(rest_.substr(0, 20)));
  }

  absl::StatusOr<Shape> Item(int depth) {
    if (absl::ConsumePrefix(&Next(), "[")) return List(depth + 1);
    const std::string_view token = rest_.substr(0, rest_.find_first_of(",] \t\r\n"));
    const std::optional<Number> number = ParseNumber(token);
    if (!number) return Expected("a number");
    numbers_.push_back(*number);
    rest_.remove_prefix(token.size());
    return Shape{};
  }

  absl::StatusOr<Shape> List(int depth) {
    if (depth > kMaxRank)
      return InvalidArgument("lists nest deeper than the limit of %d", kMaxRank);
    Shape inner;
    std::int64_t count = 0;
    for (; !absl::ConsumePrefix(&Next(), "]"); ++count) {
      const std::size_t start = position();
      TY_ASSIGN_OR_RETURN(const Shape shape, Item(depth));
      if (count > 0 && shape != inner) {
        return InvalidArgument("the item at character %d has shape %s, and those before it %s",
                               start, FormatShape(shape), FormatShape(inner));
      }
      inner = shape;
      if (!absl::ConsumePrefix(&Next(), ",") && !rest_.starts_with(']'))
        return Expected("',' or ']'");
    }
    inner.insert(inner.begin(), count);
    return inner;
  }

  const std::string_view text_;
  std::string_view rest_;
  std::vector<Number> numbers_;
};

}  // namespace

absl::StatusOr<HostArray> ParseLiteral(std::string_view text) {
  return LiteralParser(text).Parse();
}

}  // namespace tensoryard::formats

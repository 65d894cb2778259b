#include "cli/array_text.h"

#include <algorithm>
#include <vector>

#include "client/ops.h"
#include "formats/numbers.h"

namespace tensoryard::cli {
namespace {

constexpr std::int64_t kMostShown = 1000;
constexpr std::int64_t kEdge = 3;
constexpr int kDigits = 10;
constexpr int kAbridgedDigits = 6;
constexpr std::size_t kLineWidth = 100;

absl::StatusOr<client::Array> SliceAxis(const client::Array& array, int axis, std::int64_t start,
                                        std::int64_t stop) {
  IntList starts(axis + 1, 0);
  IntList stops(axis + 1, kMaxTensorBytes);
  starts[axis] = start;
  stops[axis] = stop;
  TY_ASSIGN_OR_RETURN(const auto results,
                      client::Call("slice", {&array, 1}, {{"starts", starts}, {"stops", stops}}));
  return results[0].array;
}

// Lays out the cells of an array from which the middle of each `cut` axis is missing.
class TextLayout {
 public:
  TextLayout(const HostArray& shown, std::vector<bool> cut, int digits)
      : shape_(shown.type.shape), cut_(std::move(cut)) {
    for (std::int64_t i = 0; i < shown.type.element_count(); ++i) {
      cells_.push_back(formats::FormatElement(shown.type.dtype, shown.data.get(), i, digits));
      width_ = std::max(width_, cells_.back().size());
    }
  }

  std::string Text() {
    Append(0);
    return text_;
  }

 private:
  void Append(std::size_t axis) {
    if (axis == shape_.size()) {
      text_.append(width_ - cells_[next_].size(), ' ');
      text_ += cells_[next_++];
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < shape_[axis]; ++i) {
      if (i > 0) Separate(axis);
      if (i == kEdge && cut_[axis]) {
        text_ += "...";
        Separate(axis);
      }
      Append(axis + 1);
    }
    text_ += ']';
  }

  void Separate(std::size_t axis) {
    const std::size_t inner_axes = shape_.size() - axis - 1;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + width_ + 2 <= kLineWidth) {
      text_ += "  ";
    } else {
      text_.append(inner_axes > 1 ? 2 : 1, '\n').append(axis + 1, ' ');
    }
  }

  const Shape shape_;
  const std::vector<bool> cut_;
  std::vector<std::string> cells_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
  std::string text_;
};

void AppendJsonNumber(DType dtype, const void* elements, std::int64_t index, std::string& out) {
  const std::string text = formats::FormatElement(dtype, elements, index);
  out += text == "nan"    ? "\"NaN\""
         : text == "inf"  ? "\"Infinity\""
         : text == "-inf" ? "\"-Infinity\""
                          : text;
}

void AppendJson(DType dtype, const void* elements, std::span<const std::int64_t> shape,
                std::int64_t& next, std::string& out) {
  if (shape.empty()) return AppendJsonNumber(dtype, elements, next++, out);
  out += '[';
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) out += ',';
    AppendJson(dtype, elements, shape.subspan(1), next, out);
  }
  out += ']';
}

}  // namespace

absl::StatusOr<std::string> ArrayAsText(const client::Array& array) {
  TY_ASSIGN_OR_RETURN(const TensorType type, array.Type());
  const bool abridged = type.element_count() > kMostShown;
  client::Array edges = array;
  std::vector<bool> cut(type.rank());
  for (int axis = 0; abridged && axis < type.rank(); ++axis) {
    cut[axis] = type.shape[axis] > 2 * kEdge;
    if (!cut[axis]) continue;
    TY_ASSIGN_OR_RETURN(const client::Array head, SliceAxis(edges, axis, 0, kEdge));
    TY_ASSIGN_OR_RETURN(const client::Array tail, SliceAxis(edges, axis, -kEdge, kMaxTensorBytes));
    TY_ASSIGN_OR_RETURN(edges, client::Concat(std::array{head, tail}, axis));
  }
  TY_ASSIGN_OR_RETURN(const HostArray shown, edges.Get());
  if (type.element_count() == 0) return "[]";
  // A lone number has room for every digit.
  const int digits = type.rank() == 0 ? 17 : abridged ? kAbridgedDigits : kDigits;
  return TextLayout(shown, std::move(cut), digits).Text();
}

std::string ValuesAsJson(const HostArray& array) {
  Shape shape = array.type.shape;
  if (IsComplex(array.type.dtype)) shape.push_back(2);
  std::string json;
  std::int64_t next = 0;
  AppendJson(ComponentType(array.type.dtype), array.data.get(), shape, next, json);
  return json;
}

}  // namespace tensoryard::cli

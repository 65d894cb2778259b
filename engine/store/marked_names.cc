#include "engine/store/marked_names.h"

#include <algorithm>

#include "engine/core/marks.h"
#include "engine/core/sparse_layout.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

std::string_view AttrsText(const std::shared_ptr<const std::string>& attrs) {
  return attrs == nullptr ? std::string_view() : *attrs;
}

bool WritesRows(const Change& change) {
  return change.kind == Change::Kind::kAppend || change.kind == Change::Kind::kAssign;
}

bool PicksWholeRows(const Change& change) {
  if (!change.index) return true;
  const auto& [ranges, ellipsis_at] = *change.index;
  return ranges.size() <= std::min<std::size_t>(ellipsis_at.value_or(1), 1);
}

bool AreRowsOfBlocks(const TensorType& values, const TensorType& blocks) {
  return values.dtype == blocks.dtype && values.rank() >= 2 &&
         std::equal(values.shape.end() - 2, values.shape.end(), blocks.shape.end() - 2);
}

}  // namespace

absl::Status CheckSuitsMark(const Change& change, std::span<const Tensor> operands,
                            const NameInfo& existing) {
  const std::string_view held = AttrsText(existing.attrs);
  if (change.kind != Change::Kind::kDelete && SparseLayout::OfName(existing.type, held)) {
    return TypeError(
        "%s holds a sparse matrix, and a change to part of a name cannot take a sparse matrix; "
        "store it whole",
        Quoted(change.name));
  }
  const std::string_view given = AttrsText(change.attrs);
  if (WritesRows(change) && IsQuantized(given) && MarkOf(given) != MarkOf(held)) {
    return InvalidArgument("%s holds %s, but the rows are %s", Quoted(change.name),
                           DescribeMark(held), DescribeMark(given));
  }
  if (!change.takes_values() || !IsQuantized(held) || existing.type.rank() != 3)
    return absl::OkStatus();
  if (WritesRows(change) && PicksWholeRows(change) &&
      AreRowsOfBlocks(operands[0].type(), existing.type))
    return absl::OkStatus();
  return TypeError("%s holds %s, to which only whole quantized rows can be appended or assigned",
                   Quoted(change.name), DescribeMark(held));
}

bool OnlyDescribesRows(const Change& change) {
  const std::string_view given = AttrsText(change.attrs);
  return WritesRows(change) && IsQuantized(given) && WithoutMark(given).empty();
}

}  // namespace tensoryard

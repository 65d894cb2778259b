#include "engine/runtime/fusion.h"

#include <algorithm>

namespace tensoryard {
namespace {

class Fuser {
 public:
  // False if the step cannot join those before it.
  bool Add(const OpStep& step) {
    if (!run_.expression.HasRoomFor(static_cast<int>(step.inputs.size()))) return false;
    absl::InlinedVector<TensorType, 3> types;
    Placement placement = Placement::kHost;
    for (const ValuePtr& input : step.inputs) {
      const Made* made = Find(input);
      if (made == nullptr && (!input->ready() || !input->get().ok())) return false;
      types.push_back(made != nullptr ? made->type : input->get()->type());
      placement = std::max(placement, made != nullptr ? placement_ : input->get()->placement());
    }
    const absl::StatusOr<ResultTypes> results = step.op().Rule(types);
    if (!results.ok()) return false;
    const TensorType type = results->front().value_or(TensorType());
    if (!made_.empty() && (type.shape != run_.type.shape || placement != placement_)) return false;

    absl::InlinedVector<Expression::Node, 3> nodes;
    for (const ValuePtr& input : step.inputs) {
      Made* made = Find(input);
      if (made != nullptr) ++made->uses;
      nodes.push_back(made != nullptr ? made->node : run_.expression.Input(*input->get()));
    }
    run_.result = step.op().AddTo(run_.expression, nodes, type.dtype);
    run_.type = type;
    run_.length = made_.size() + 1;
    placement_ = placement;
    made_.push_back({.value = &step.result(), .node = run_.result, .type = type});
    return true;
  }

  // Whether only the steps so far hold the results before the last. Nothing can then come to.
  bool IsClosed() const {
    return std::all_of(made_.begin(), made_.end() - 1, [](const Made& made) {
      return made.value->use_count() == 1 + made.uses && !(*made.value)->is_awaited();
    });
  }

  bool FitsIn(std::int64_t gpu_bytes) const {
    return placement_ == Placement::kHost ||
           run_.expression.input_bytes() <= gpu_bytes - run_.type.byte_size();
  }

  const Fused& run() const { return run_; }

 private:
  struct Made {
    const ValuePtr* value;
    Expression::Node node;
    TensorType type;
    int uses = 0;
  };

  Made* Find(const ValuePtr& value) {
    const auto found =
        std::ranges::find_if(made_, [&](const Made& made) { return *made.value == value; });
    return found == made_.end() ? nullptr : &*found;
  }

  Fused run_;
  Placement placement_ = Placement::kHost;
  std::vector<Made> made_;
};

}  // namespace

std::optional<Fused> Fuse(std::span<OpStep* const> steps, std::int64_t gpu_bytes) {
  Fuser fuser;
  std::optional<Fused> longest;
  for (const OpStep* step : steps) {
    if (!fuser.Add(*step) || !fuser.FitsIn(gpu_bytes)) break;
    if (fuser.run().length > 1 && fuser.IsClosed()) longest = fuser.run();
  }
  return longest;
}

}  // namespace tensoryard

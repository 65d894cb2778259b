// Gather, scatter, and the kernels that find positions.

#include "engine/backend/interpolation.h"
#include "engine/backend/ordering.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/locator.h"
#include "engine/cuda/moves.h"
#include "engine/cuda/widest_units.h"

namespace tensoryard::cuda {
namespace {

// A walk of picks, as kernels follow it.
struct Picker {
  // One step, whose index has yet to be checked.
  struct Step {
    std::int64_t number;
    std::int64_t given;
    std::int64_t base;  // The offset in the indexed array, but for the picked axis.
    std::int64_t plain;
  };

  explicit Picker(const Picking& args)
      : extent(args.extent),
        stride(args.stride),
        has_offsets(args.has_offsets),
        indexed(args.indexed),
        indices(args.indices),
        plain(args.plain),
        reporter(args.reporter),
        locate(args.walk) {}

  TY_HOST_DEVICE Step Find(std::int64_t number) const {
    const auto at = locate(number);
    return {number, indices[at.of[PickArgs::kIndices]], at.of[PickArgs::kIndexed],
            at.of[PickArgs::kPlain]};
  }
  TY_HOST_DEVICE std::int64_t IndexOf(const Step& step) const {
    return step.given < 0 && !has_offsets ? step.given + extent : step.given;
  }
  TY_HOST_DEVICE bool IsValid(const Step& step) const {
    return has_offsets || (IndexOf(step) >= 0 && IndexOf(step) < extent);
  }
  // It is zero for an index that is out of range.
  TY_HOST_DEVICE std::int64_t OffsetOf(const Step& step) const {
    return IsValid(step) ? step.base + (IndexOf(step) * stride) : 0;
  }
  TY_HOST_DEVICE void NoteIfInvalid(const Step& step) const {
    if (!IsValid(step)) AtomicMax(reporter.earliest, ~static_cast<Counter>(step.number));
  }

  std::int64_t extent;
  std::int64_t stride;
  bool has_offsets;
  void* indexed;
  const std::int64_t* indices;
  void* plain;
  FaultReporter reporter;
  Locator<3> locate;
};

// Reports the earliest step that was noted. If there is none, it checks the first.
struct ReportPickKernel : Picker {
  TY_HOST_DEVICE void operator()(std::int64_t /*thread*/) const {
    Counter& noted = *reporter.earliest;
    const Step step = Find(noted == 0 ? 0 : static_cast<std::int64_t>(~noted));
    noted = 0;
    if (!IsValid(step)) reporter.Report({IndexFault::Kind::kOffAxis, step.given, extent});
  }
};

// Follows a launch that gave `error`.
cudaError_t ThenReport(cudaError_t error, cudaStream_t stream, const Picker& picker) {
  return error != cudaSuccess || picker.has_offsets ? error
                                                    : Launch(stream, 1, ReportPickKernel{picker});
}

template <typename T>
struct Gatherer : Picker {
  using Unit = Pack<T, 1>;

  TY_HOST_DEVICE Unit Load(const Step& step) const {
    return static_cast<const Unit*>(indexed)[OffsetOf(step)];
  }
  TY_HOST_DEVICE void Store(const Step& step, Unit value) const {
    NoteIfInvalid(step);
    static_cast<Unit*>(plain)[step.plain] = value;
  }
};

struct OffsetAdder : Picker {
  TY_HOST_DEVICE std::int64_t Load(const Step& step) const {
    return static_cast<const std::int64_t*>(plain)[step.plain];
  }
  TY_HOST_DEVICE void Store(const Step& step, std::int64_t offset) const {
    NoteIfInvalid(step);
    static_cast<std::int64_t*>(plain)[step.plain] = offset + OffsetOf(step);
  }
};

struct ScatterTargetsKernel : Picker {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Step step = Find(i * row);
    NoteIfInvalid(step);
    targets.Set(i, IsValid(step) ? IndexOf(step) : extent);
  }

  Targets targets;
  std::int64_t row;
};

template <typename T>
struct ScatterKernel : Picker {
  using Unit = Pack<T, 1>;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t place = i / row;
    if (place + 1 < targets.count && targets.At(place) == targets.At(place + 1)) return;
    const Step step =
        Find(targets.count == 1 ? i : i + ((targets.writes[place] - place) * row.value()));
    if (IsValid(step))
      static_cast<Unit*>(indexed)[OffsetOf(step)] = static_cast<const Unit*>(plain)[step.plain];
  }

  Targets targets;
  Divisor row;
};

// Where whole rows are picked, they move in the widest elements that they allow.
Picking ByWholeRows(Picking args) {
  if (args.walk.inner().stride[PickArgs::kIndices] != 0) return args;
  const std::int64_t joined =
      JoinNeighbours(args.walk, args.width, {PickArgs::kIndexed, args.indexed},
                     {PickArgs::kPlain, args.plain}, args.stride);
  args.width *= joined;
  args.stride /= joined;
  return args;
}

struct RepeatKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    args.out[i] = Bisect(0, args.count, [&](std::int64_t at) { return args.ends[at] <= i; });
  }

  RepeatArgs args;
};

template <typename T>
struct SearchKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const T* sorted = static_cast<const T*>(args.sorted);
    const T wanted = static_cast<const T*>(args.wanted)[i];
    const bool passes_equals = args.passes_equals();
    const std::int64_t position = Bisect(0, args.length, [&](std::int64_t at) {
      return passes_equals ? KeyOf(sorted[at]) <= KeyOf(wanted) : KeyOf(sorted[at]) < KeyOf(wanted);
    });
    if (args.answer == SearchArgs::Answer::kMember) {
      static_cast<bool*>(args.out)[i] = position < args.length && sorted[position] == wanted;
    } else if (std::is_same_v<T, double> && args.answer == SearchArgs::Answer::kInterpolated) {
      static_cast<double*>(args.out)[i] = Interpolated(args, static_cast<double>(wanted), position);
    } else {
      static_cast<std::int64_t*>(args.out)[i] = position;
    }
  }

  SearchArgs args;
};

struct UnravelKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    std::int64_t rest = out[((rank - 1) * found) + i];
    for (int axis = rank - 1; axis > 0; --axis) {
      out[(axis * found) + i] = rest % shape[axis];
      rest /= shape[axis];
    }
    out[i] = rest;
  }

  int rank;
  std::int64_t found;
  std::int64_t* out;
  std::int64_t shape[kMaxRank];
};

}  // namespace

cudaError_t LaunchGather(cudaStream_t stream, const Picking& args) {
  const Picking wide = ByWholeRows(args);
  const Picker picker(wide);
  return VisitWidth(wide.width, [&]<typename T>(T) {
    return ThenReport(LaunchMoves(stream, wide.walk.count(), Gatherer<T>{picker}), stream, picker);
  });
}

cudaError_t LaunchAddOffsets(cudaStream_t stream, const Picking& args) {
  const Picker picker(args);
  return ThenReport(LaunchMoves(stream, args.walk.count(), OffsetAdder{picker}), stream, picker);
}

cudaError_t LaunchScatterTargets(cudaStream_t stream, const Picking& args, const Targets& targets) {
  const ScatterTargetsKernel kernel = {Picker(args), targets, args.walk.count() / targets.count};
  return ThenReport(Launch(stream, targets.count, kernel), stream, kernel);
}

cudaError_t LaunchScatter(cudaStream_t stream, const Picking& args, const Targets& targets) {
  const Picking wide = ByWholeRows(args);
  const Picker picker(wide);
  const Divisor row(wide.walk.count() / targets.count);
  const cudaError_t error = VisitWidth(wide.width, [&]<typename T>(T) {
    return Launch(stream, wide.walk.count(), ScatterKernel<T>{picker, targets, row});
  });
  // Several writes were checked as their targets were found.
  return targets.count > 1 ? error : ThenReport(error, stream, picker);
}

cudaError_t LaunchRepeat(cudaStream_t stream, const RepeatArgs& args) {
  return Launch(stream, args.total, RepeatKernel{args});
}

cudaError_t LaunchSearch(cudaStream_t stream, const SearchArgs& args) {
  return VisitOrdered(
      args.dtype, [&]<typename T>(T) { return Launch(stream, args.count, SearchKernel<T>{args}); });
}

cudaError_t LaunchUnravel(cudaStream_t stream, const NonzeroArgs& args) {
  UnravelKernel kernel = {args.rank, args.found, args.out, {}};
  std::copy_n(args.shape, args.rank, kernel.shape);
  return Launch(stream, args.found, kernel);
}

}  // namespace tensoryard::cuda

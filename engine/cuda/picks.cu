// Gather, scatter, and the kernels that find positions.

#include "engine/backend/interpolation.h"
#include "engine/backend/ordering.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"
#include "engine/cuda/widest_units.h"

namespace tensoryard::cuda {
namespace {

// One step of a walk of picks.
struct Pick {
  TY_HOST_DEVICE Pick(const Picking& args, std::int64_t step) {
    const Walk<3>::Offsets at = args.walk.Locate(step);
    given = args.indices[at.of[PickArgs::kIndices]];
    index = given < 0 && !args.has_offsets ? given + args.extent : given;
    is_valid = args.has_offsets || (index >= 0 && index < args.extent);
    indexed = is_valid ? at.of[PickArgs::kIndexed] + (index * args.stride) : 0;
    plain = at.of[PickArgs::kPlain];
  }

  std::int64_t given;
  std::int64_t index;
  bool is_valid;
  std::int64_t indexed;
  std::int64_t plain;
};

// The same, noting the step if its index is out of range.
TY_HOST_DEVICE Pick CheckedPick(const Picking& args, std::int64_t step) {
  const Pick pick(args, step);
  if (!pick.is_valid) AtomicMax(args.reporter.earliest, ~static_cast<Counter>(step));
  return pick;
}

// Reports the earliest step that was noted. If there is none, it checks the first.
struct ReportPickKernel {
  TY_HOST_DEVICE void operator()(std::int64_t /*thread*/) const {
    Counter& noted = *args.reporter.earliest;
    const Pick pick(args, noted == 0 ? 0 : static_cast<std::int64_t>(~noted));
    noted = 0;
    if (!pick.is_valid) args.reporter.Report({IndexFault::Kind::kOffAxis, pick.given, args.extent});
  }

  Picking args;
};

template <typename Kernel>
cudaError_t LaunchAndReport(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  const cudaError_t error = Launch(stream, count, kernel);
  return error != cudaSuccess || kernel.args.has_offsets
             ? error
             : Launch(stream, 1, ReportPickKernel{kernel.args});
}

template <int kBytes>
struct GatherKernel {
  using Unit = Pack<std::uint8_t, kBytes>;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Pick pick = CheckedPick(args, i);
    static_cast<Unit*>(args.plain)[pick.plain] =
        static_cast<const Unit*>(args.indexed)[pick.indexed];
  }

  Picking args;
};

struct AddOffsetsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Pick pick = CheckedPick(args, i);
    static_cast<std::int64_t*>(args.plain)[pick.plain] += pick.indexed;
  }

  Picking args;
};

struct ScatterTargetsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Pick pick = CheckedPick(args, i * row);
    targets.Set(i, pick.is_valid ? pick.index : args.extent);
  }

  Picking args;
  Targets targets;
  std::int64_t row;
};

template <int kBytes>
struct ScatterKernel {
  using Unit = Pack<std::uint8_t, kBytes>;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t place = row == 1 ? i : i / row;
    if (place + 1 < targets.count && targets.At(place) == targets.At(place + 1)) return;
    const Pick pick(args, targets.count == 1 ? i : i + ((targets.writes[place] - place) * row));
    if (pick.is_valid)
      static_cast<Unit*>(args.indexed)[pick.indexed] =
          static_cast<const Unit*>(args.plain)[pick.plain];
  }

  Picking args;
  Targets targets;
  std::int64_t row;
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
  return VisitWidth(wide.width, [&]<typename T>(T) {
    return LaunchAndReport(stream, wide.walk.count(), GatherKernel<sizeof(T)>{wide});
  });
}

cudaError_t LaunchAddOffsets(cudaStream_t stream, const Picking& args) {
  return LaunchAndReport(stream, args.walk.count(), AddOffsetsKernel{args});
}

cudaError_t LaunchScatterTargets(cudaStream_t stream, const Picking& args, const Targets& targets) {
  return LaunchAndReport(stream, targets.count,
                         ScatterTargetsKernel{args, targets, args.walk.count() / targets.count});
}

cudaError_t LaunchScatter(cudaStream_t stream, const Picking& args, const Targets& targets) {
  const Picking wide = ByWholeRows(args);
  return VisitWidth(wide.width, [&]<typename T>(T) {
    const auto kernel = ScatterKernel<sizeof(T)>{wide, targets, wide.walk.count() / targets.count};
    // Several writes were checked as their targets were found.
    return targets.count > 1 ? Launch(stream, wide.walk.count(), kernel)
                             : LaunchAndReport(stream, wide.walk.count(), kernel);
  });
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

// Reductions and scans, as a few passes of the kernels.

#include <algorithm>
#include <bit>

#include "engine/backend/thresholds.h"
#include "engine/cuda/cuda_stream.h"
#include "engine/cuda/fused_plan.h"

namespace tensoryard::cuda {
namespace {

// Sets how the lines are shared out.
ReducePass Planned(ReducePass pass) {
  // This many blocks fill the largest GPU twice.
  constexpr std::int64_t kWantedBlocks = 2048;
  const auto bits_of = [](std::uint64_t count) -> int { return std::bit_width(count); };
  const std::int64_t groups = CeilDiv(pass.length, kGroupTerms);
  // Across the last axis, up to a warp of neighbouring lines stays together.
  const int most_bits = kBlockThreadBits - std::min(bits_of(pass.inner - 1), 5);
  pass.way_bits = std::min<int>(bits_of(groups / 4), Threshold(most_bits, 1));
  pass.by_inner = Divisor(pass.inner);
  pass.blocks_per_split = Divisor(((pass.lines() - 1) >> pass.slot_bits()) + 1);
  const std::int64_t tile = kGroupTerms << pass.way_bits;
  const std::int64_t splits = std::min(CeilDiv(kWantedBlocks, pass.blocks_per_split.value()),
                                       CeilDiv(pass.length, Threshold(4, 1) * tile));
  pass.split_length = RoundUp(CeilDiv(pass.length, splits), tile);
  pass.splits = CeilDiv(pass.length, pass.split_length);
  return pass;
}

ReducePass FirstPass(const ReduceArgs& args) {
  return Planned({.reduction = args.reduction,
                  .finishing = args.finishing,
                  .term_count = static_cast<double>(args.length),
                  .term_dtype = args.terms.result_dtype(),
                  .outer = args.outer,
                  .length = args.length,
                  .inner = args.inner});
}

// The pass over the States that this one gives.
ReducePass NextPass(ReducePass pass) {
  pass.input = pass.out;
  pass.reads_states = true;
  pass.is_packed = false;
  pass.length = pass.splits;
  return Planned(pass);
}

std::int64_t BytesOfStates(const ReducePass& pass) {
  std::int64_t each = 0;
  VisitReducer(pass.reduction, pass.term_dtype,
               [&]<typename R>(R, auto) { each = sizeof(typename R::State); });
  return pass.lines() * pass.splits * each;
}

bool AreDenseTerms(const ExpressionArgs& terms) {
  return terms.instruction_count == 0 && terms.walk.rank == 1 && terms.walk.inner().stride[0] == 1;
}

}  // namespace

absl::StatusOr<Block> CudaStream::StoreTerms(const ExpressionArgs& terms, ReducePass& pass,
                                             bool interprets) {
  Block values;
  pass.input = terms.inputs[0].data;
  if (!AreDenseTerms(terms)) {
    const std::int64_t width = ItemSize(pass.term_dtype);
    TY_ASSIGN_OR_RETURN(values, Scratch(terms.walk.count() * width));
    const ElementwiseArgs storing = {terms, values.get()};
    TY_RETURN_IF_ERROR(terms.instruction_count == 0 ? Copy({width, BesideDense(terms.walk, 0, 1),
                                                            values.get(), terms.inputs[0].data})
                       : interprets                 ? Check(LaunchElementwise(Activate(), storing))
                                                    : Elementwise(storing));
    pass.input = values.get();
  }
  pass.is_packed = pass.has_even_groups() && StartsAPack(pass.input, pass.term_dtype, kGroupTerms);
  return values;
}

absl::Status CudaStream::ReduceInPasses(ReducePass pass, DType out_dtype, void* out,
                                        absl::FunctionRef<absl::Status(const ReducePass&)> first) {
  DType dtype = out_dtype;
  VisitReducer(pass.reduction, pass.term_dtype,
               [&]<typename R>(R, auto) { dtype = DTypeOf<reducer::ResultOf<R>>(); });
  pass.narrows = (dtype == DType::kFloat64 && out_dtype == DType::kFloat32) ||
                 (dtype == DType::kComplex128 && out_dtype == DType::kComplex64);
  const bool converts = dtype != out_dtype && !pass.narrows;
  for (Block input;; pass = NextPass(pass)) {
    Block output;
    if (pass.splits > 1 || converts) {
      TY_ASSIGN_OR_RETURN(
          output, Scratch(pass.splits > 1 ? BytesOfStates(pass) : pass.lines() * ItemSize(dtype)));
    }
    pass.out = output == nullptr ? out : output.get();
    TY_RETURN_IF_ERROR(pass.reads_states ? Check(LaunchReduce(Activate(), pass)) : first(pass));
    if (pass.splits == 1)
      return converts ? Convert({out_dtype, dtype, false, pass.lines(), out, pass.out})
                      : absl::OkStatus();
    input = std::move(output);
  }
}

absl::Status CudaStream::ReduceStored(const ReduceArgs& args) {
  ReducePass pass = FirstPass(args);
  TY_ASSIGN_OR_RETURN(const Block terms, StoreTerms(args.terms, pass, /*interprets=*/true));
  return ReduceInPasses(pass, args.out_dtype, args.out, [&](const ReducePass& first) {
    return Check(LaunchReduce(Activate(), first));
  });
}

absl::Status CudaStream::Reduce(const ReduceArgs& args) {
  if (AreDenseTerms(args.terms)) return ReduceStored(args);
  const ReducePass pass = FirstPass(args);
  const std::string name = PlanFusedReduction(args.terms, pass);
  const std::int64_t count = args.terms.walk.count();
  // Until the kernel is compiled, the terms are stored, unless they are many or find no room.
  constexpr std::int64_t kMostStoredBytes = 64 * kMiB;
  const bool may_store = count <= kMostStoredBytes / ItemSize(pass.term_dtype);
  TY_ASSIGN_OR_RETURN(auto kernel,
                      may_store ? shared_.kernels.Ask(name, count) : shared_.kernels.Await(name));
  if (kernel == nullptr) {
    if (absl::Status status = ReduceStored(args); !absl::IsResourceExhausted(status)) return status;
    TY_ASSIGN_OR_RETURN(kernel, shared_.kernels.Await(name));
  }
  return ReduceInPasses(pass, args.out_dtype, args.out, [&](const ReducePass& first) {
    return kernel->Launch(Activate(), first.blocks(), FusedArgsFor(args.terms, first));
  });
}

absl::Status CudaStream::PackedProduct(const PackedProductArgs& args) {
  const ReducePass pass = Planned({.reduction = Reduction::kSum,
                                   .term_dtype = args.dtype,
                                   .outer = args.transpose ? args.n : 1,
                                   .length = args.n,
                                   .inner = args.transpose ? 1 : args.n});
  return ReduceInPasses(pass, args.dtype, args.out, [&](const ReducePass& first) {
    return Check(LaunchPackedProduct(Activate(), first, args));
  });
}

absl::Status CudaStream::Correlate(const CorrelateArgs& args) {
  // Where the outputs are too few to fill the GPU, several threads share the taps of each.
  const std::int64_t outputs = args.lines * args.out_length();
  const std::int64_t shares =
      std::min(Threshold(256 * kKiB, 64) / outputs, args.taps / Threshold(64, 4));
  if (shares <= 1) return Check(LaunchCorrelate(Activate(), args, 1));
  TY_ASSIGN_OR_RETURN(const Block sums, Scratch(outputs * shares * ItemSize(args.dtype)));
  CorrelateArgs partial = args;
  partial.out = sums.get();
  TY_RETURN_IF_ERROR(Check(LaunchCorrelate(Activate(), partial, shares)));
  const ReducePass pass = Planned({.reduction = Reduction::kSum,
                                   .term_dtype = args.dtype,
                                   .outer = outputs,
                                   .length = shares,
                                   .inner = 1,
                                   .input = sums.get()});
  return ReduceInPasses(pass, args.dtype, args.out, [&](const ReducePass& first) {
    return Check(LaunchReduce(Activate(), first));
  });
}

absl::Status CudaStream::ScanInPasses(ReducePass pass) {
  if (pass.splits == 1) return Check(LaunchScan(Activate(), pass));
  TY_ASSIGN_OR_RETURN(const Block totals, Scratch(BytesOfStates(pass)));
  ReducePass totalling = pass;
  pass.carries = totalling.out = totals.get();
  TY_RETURN_IF_ERROR(Check(LaunchReduce(Activate(), totalling)));
  TY_RETURN_IF_ERROR(ScanInPasses(NextPass(totalling)));
  return Check(LaunchScan(Activate(), pass));
}

absl::Status CudaStream::Scan(const ReduceArgs& args) {
  ReducePass pass = FirstPass(args);
  TY_ASSIGN_OR_RETURN(Block totals, StoreTerms(args.terms, pass, /*interprets=*/false));
  const std::int64_t count = args.terms.walk.count();
  const bool converts = args.out_dtype != pass.term_dtype;
  // A scan may overwrite its terms.
  if (converts && totals == nullptr) {
    TY_ASSIGN_OR_RETURN(totals, Scratch(count * ItemSize(pass.term_dtype)));
  }
  pass.out = converts ? totals.get() : args.out;
  pass.is_packed = pass.is_packed && StartsAPack(pass.out, pass.term_dtype, kGroupTerms);
  TY_RETURN_IF_ERROR(ScanInPasses(pass));
  return converts ? Convert({args.out_dtype, pass.term_dtype, false, count, args.out, pass.out})
                  : absl::OkStatus();
}

}  // namespace tensoryard::cuda

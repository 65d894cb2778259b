// Reductions, as a tree of kernel launches.

#include <algorithm>

#include "engine/backend/reducers.h"
#include "engine/core/status.h"
#include "engine/cuda/cuda_stream.h"
#include "engine/cuda/kernels.h"

namespace tensoryard::cuda {
namespace {

// Enough threads to fill the GPU, each with 32 to 256 items. Along the last axis a whole warp
// shares a row if it can, so that it reads whole cache lines.
std::int64_t WaysFor(const ReducePass& pass) {
  if (pass.length <= 32) return 1;
  const std::int64_t to_fill = CeilDiv(kMiB, pass.outer * pass.inner);
  const std::int64_t wanted = std::max<std::int64_t>(to_fill, pass.inner == 1 ? 32 : 1);
  return std::clamp(wanted, CeilDiv(pass.length, 256), CeilDiv(pass.length, 32));
}

}  // namespace

absl::StatusOr<Block> CudaStream::StoreTerms(const ExpressionArgs& terms, ReducePass& pass) {
  ElementwiseArgs stored = {terms};
  // The kernel does a last conversion itself, unless it is to bool, which the kernel takes as
  // bytes.
  if (stored.instruction_count > 0 && stored.result_dtype() != DType::kBool &&
      stored.instructions[stored.instruction_count - 1].function == ScalarFunction::kConvert) {
    --stored.instruction_count;
  }
  pass.input_dtype = stored.result_dtype();
  pass.input = stored.inputs[0].data;
  const bool is_tensor = stored.instruction_count == 0;
  if (is_tensor && stored.walk.rank == 1 && stored.walk.inner().stride[0] == 1) return Block();
  const std::int64_t width = ItemSize(pass.input_dtype);
  TY_ASSIGN_OR_RETURN(Block values, device().Allocate(stored.walk.count() * width, *this));
  pass.input = stored.out = values.get();
  TY_RETURN_IF_ERROR(
      is_tensor ? Copy({width, BesideDense(stored.walk, 0, 1), stored.out, stored.inputs[0].data})
                : Elementwise(stored));
  return values;
}

absl::Status CudaStream::Reduce(const ReduceArgs& args) {
  ReducePass pass = {.reduction = args.reduction,
                     .finishing = args.finishing,
                     .term_count = static_cast<double>(args.length),
                     .term_dtype = args.terms.result_dtype(),
                     .input_dtype = args.terms.result_dtype(),
                     .outer = args.outer,
                     .length = args.length,
                     .inner = args.inner};
  std::int64_t state_bytes = 0;
  DType result_dtype = args.out_dtype;
  VisitReducer(args.reduction, pass.term_dtype, [&]<typename R, typename T>(R, T) {
    state_bytes = sizeof(typename R::State);
    result_dtype = DTypeOf<reducer::ResultOf<R>>();
  });
  const std::int64_t outputs = args.outer * args.inner;
  TY_ASSIGN_OR_RETURN(Block input, StoreTerms(args.terms, pass));
  do {
    pass.ways = WaysFor(pass);
    const std::int64_t bytes = pass.ways > 1 ? pass.ways * state_bytes : ItemSize(result_dtype);
    TY_ASSIGN_OR_RETURN(Block output, device().Allocate(outputs * bytes, *this));
    pass.out = output.get();
    TY_RETURN_IF_ERROR(Check(LaunchReduce(Activate(), pass)));
    input = std::move(output);
    pass.input = input.get();
    pass.reads_states = true;
    pass.length = pass.ways;
  } while (pass.ways > 1);
  return Check(LaunchConvert(Activate(), {.to_dtype = args.out_dtype,
                                          .from_dtype = result_dtype,
                                          .count = outputs,
                                          .to = args.out,
                                          .from = input.get()}));
}

}  // namespace tensoryard::cuda

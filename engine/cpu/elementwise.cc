// Interprets an expression a block at a time, so that its intermediate results stay in L1.

#include <optional>

#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/row_copy.h"
#include "engine/cpu/scalar_loops.h"

namespace tensoryard::cpu {
namespace {

class Interpreter {
 public:
  explicit Interpreter(const ElementwiseArgs& args) : args_(args) {
    for (int i = 0; i < args.instruction_count; ++i) {
      const Instruction& instruction = args.instructions[i];
      if (instruction.function == ScalarFunction::kConvert) {
        converters_[i].emplace(instruction.result_dtype, instruction.dtype);
      } else {
        loops_[i] = LoopFor(instruction.function, instruction.dtype);
      }
    }
  }

  void RunBlock(std::int64_t first, std::int64_t count, void* out) const {
    // Only as much is touched as the dtypes need.
    CpuStream::Scratch scratch[kMaxInputs + kMaxInstructions];
    std::byte* unused = scratch[0].bytes;
    const auto take = [&](DType dtype) {
      return std::exchange(unused, unused + RoundUp(count * ItemSize(dtype), 64));
    };
    const void* nodes[kMaxInputs + kMaxInstructions];
    std::byte* gathered[kMaxInputs];
    for (int i = 0; i < args_.input_count; ++i)
      nodes[i] = gathered[i] = take(args_.inputs[i].dtype);

    args_.walk.ForEachRun(first, count, [&](const Walk<kMaxInputs>::Offsets& at, std::int64_t run) {
      for (int i = 0; i < args_.input_count; ++i) {
        const std::int64_t width = ItemSize(args_.inputs[i].dtype);
        const std::int64_t stride = args_.walk.inner().stride[i];
        const std::byte* from =
            static_cast<const std::byte*>(args_.inputs[i].data) + (at.of[i] * width);
        if (run == count && (stride == 1 || count == 1)) {
          nodes[i] = from;
        } else {
          CopyStrided(width, run, std::exchange(gathered[i], gathered[i] + (run * width)), 1, from,
                      stride);
        }
      }
    });

    for (int i = 0; i < args_.instruction_count; ++i) {
      const auto& [a, b, c] = args_.instructions[i].operands;
      void* to = i + 1 == args_.instruction_count ? out : take(args_.instructions[i].result_dtype);
      if (const std::optional<Converter>& convert = converters_[i]) {
        (*convert)(to, nodes[a], count);
      } else {
        loops_[i](to, nodes[a], nodes[b], nodes[c], count);
      }
      nodes[kMaxInputs + i] = to;
    }
  }

 private:
  const ElementwiseArgs& args_;
  std::array<ScalarLoop, kMaxInstructions> loops_;
  std::array<std::optional<Converter>, kMaxInstructions> converters_;
};

}  // namespace

absl::Status CpuStream::Elementwise(const ElementwiseArgs& args) {
  const Interpreter interpreter(args);
  return Produce(args.out, args.walk.count(), ItemSize(args.result_dtype()),
                 [&](std::int64_t first, std::int64_t count, void* out) {
                   interpreter.RunBlock(first, count, out);
                 });
}

}  // namespace tensoryard::cpu

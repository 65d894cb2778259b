// Elementwise expressions that have no compiled kernel, or none yet.

#include "engine/cuda/fused_kernel.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

template <typename T>
TY_HOST_DEVICE T InputAt(const ExpressionArgs::Input& input, std::int64_t offset) {
  if (input.data != nullptr) return static_cast<const T*>(input.data)[offset];
  T value;
  memcpy(&value, input.value, sizeof(T));
  return value;
}

// Through a type that holds the source exactly, so that there is one rounding.
TY_HOST_DEVICE void ConvertSlot(const Instruction& instruction, const Slot& from, Slot& to) {
  VisitDType(instruction.dtype, [&]<typename From>(From) {
    if constexpr (std::is_same_v<From, std::uint64_t>) {
      to.Set(from.Get<From>());
    } else if constexpr (std::is_integral_v<From> || std::is_same_v<From, BoolByte>) {
      to.Set(Cast<std::int64_t>(from.Get<From>()));
    } else {
      to.Set(Cast<Complex<double>>(from.Get<From>()));
    }
  });
  VisitDType(instruction.result_dtype, [&]<typename To>(To) {
    to.Set(instruction.dtype == DType::kUint64  ? Cast<To>(to.Get<std::uint64_t>())
           : IsIntegerOrBool(instruction.dtype) ? Cast<To>(to.Get<std::int64_t>())
                                                : Cast<To>(to.Get<Complex<double>>()));
  });
}

// Any expression. Every thread takes the same branches.
struct InterpreterKernel {
  TY_HOST_DEVICE void operator()(std::int64_t index) const {
    Slot nodes[kMaxInputs + kMaxInstructions];
    const Walk<kMaxInputs>::Offsets at = args.walk.Locate(index);
    for (int i = 0; i < args.input_count; ++i) {
      VisitDType(args.inputs[i].dtype,
                 [&]<typename T>(T) { nodes[i].Set(InputAt<T>(args.inputs[i], at.of[i])); });
    }
    for (int i = 0; i < args.instruction_count; ++i)
      Execute(args.instructions[i], nodes, nodes[kMaxInputs + i]);
    const Slot& result = nodes[kMaxInputs + args.instruction_count - 1];
    const std::int64_t to = args.out_walk.rank == 0 ? index : args.out_walk.Locate(index).of[0];
    VisitDType(args.result_dtype(),
               [&]<typename T>(T) { static_cast<T*>(args.out)[to] = result.Get<T>(); });
  }

  TY_HOST_DEVICE static void Execute(const Instruction& instruction, const Slot* nodes, Slot& to) {
    const Slot& a = nodes[instruction.operands[0]];
    const Slot& b = nodes[instruction.operands[1]];
    const Slot& c = nodes[instruction.operands[2]];
    if (instruction.function == ScalarFunction::kConvert) return ConvertSlot(instruction, a, to);
    VisitDType(instruction.dtype, [&]<typename T>(T) {
      scalar::AllFunctions::Visit(instruction.function, [&]<typename F>(F) {
        if constexpr (scalar::kComputesIn<F, T>) {
          to.Set(F::Apply(a.Get<T>(), b.Get<T>(), c.Get<T>()));
        }
      });
    });
  }

  ElementwiseArgs args;
};

// One arithmetic function of two floats, the commonest expression, with no interpreting.
template <typename F, typename T>
struct ArithmeticKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Walk<2>::Offsets at = walk.Locate(i);
    out[i] = F::Apply(InputAt<T>(a, at.of[0]), InputAt<T>(b, at.of[1]), T{});
  }

  Walk<2> walk;
  T* out;
  ExpressionArgs::Input a;
  ExpressionArgs::Input b;
};

using Arithmetic = scalar::FunctionList<scalar::Add, scalar::Multiply, scalar::Maximum,
                                        scalar::Minimum, scalar::Subtract>;

cudaError_t LaunchArithmetic(cudaStream_t stream, const ElementwiseArgs& args) {
  const Instruction& only = args.instructions[0];
  const int a = only.operands[0];
  const int b = only.operands[1];
  Walk<2> walk;
  for (int i = 0; i < args.walk.rank; ++i)
    walk.Append(
        {args.walk.axes[i].extent, {args.walk.axes[i].stride[a], args.walk.axes[i].stride[b]}});
  cudaError_t error = cudaSuccess;
  Arithmetic::Visit(only.function, [&]<typename F>(F) {
    error = VisitRealFloat(only.dtype, [&]<typename T>(T) {
      return Launch(
          stream, walk.count(),
          ArithmeticKernel<F, T>{walk, static_cast<T*>(args.out), args.inputs[a], args.inputs[b]});
    });
  });
  return error;
}

}  // namespace

bool IsPlainArithmetic(const ElementwiseArgs& args) {
  const Instruction& only = args.instructions[0];
  return args.instruction_count == 1 && args.out_walk.rank == 0 && Arithmetic::Has(only.function) &&
         (only.dtype == DType::kFloat32 || only.dtype == DType::kFloat64);
}

cudaError_t LaunchElementwise(cudaStream_t stream, const ElementwiseArgs& args) {
  return IsPlainArithmetic(args) ? LaunchArithmetic(stream, args)
                                 : Launch(stream, args.walk.count(), InterpreterKernel{args});
}

}  // namespace tensoryard::cuda

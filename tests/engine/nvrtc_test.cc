// NVRTC itself, which needs no GPU, on every scalar function and conversion.

#include <gtest/gtest.h>

#include "engine/backend/scalar_functions.h"
#include "engine/cuda/compiler.h"
#include "engine/cuda/fused_plan.h"

namespace tensoryard::cuda {
namespace {

// Stages for an input of `dtype` in node 0. Code that is unused is still instantiated and checked.
std::string EveryStage(DType dtype) {
  const int number = static_cast<int>(dtype);
  std::string stages;
  for (const DType to : kAllDTypes)
    stages += absl::StrFormat(", Convert<8, %d, %d, 0>", static_cast<int>(to), number);
  VisitDType(dtype, [&]<typename T>(T) {
    for (int function = 0; function < std::ssize(AllScalarFunctions()); ++function) {
      scalar::AllFunctions::Visit(static_cast<ScalarFunction>(function), [&]<typename F>(F) {
        if (scalar::kComputesIn<F, T>)
          stages += absl::StrFormat(", Apply<8, %d, %d, 0, 0, 0>", function, number);
      });
    }
  });
  return stages;
}

TEST(Nvrtc, CompilesEveryFunctionOfEveryDType) {
  for (const DType dtype : kAllDTypes) {
    const std::string kernel = absl::StrFormat(
        "Storing<Walks<std::int64_t, 2, 1>, Formula<8, 1, Load<0, %d, false>%s>, 1, 1>",
        static_cast<int>(dtype), EveryStage(dtype));
    EXPECT_EQ(CompileFusedKernel(kernel, 90).status(), absl::OkStatus()) << Name(dtype);
  }
}

TEST(Nvrtc, GivesMachineCodeForKnownCardsAndPtxForLaterOnes) {
  ElementwiseArgs args;
  args.input_count = args.instruction_count = 2;
  args.inputs[0] = {.dtype = DType::kFloat16, .data = &args};
  args.inputs[1] = {.dtype = DType::kFloat32};
  args.out = nullptr;
  args.instructions[0] = {ScalarFunction::kConvert, DType::kFloat16, DType::kFloat32, {0, 0, 0}};
  args.instructions[1] = {ScalarFunction::kAdd, DType::kFloat32, DType::kFloat32, {8, 1, 8}};
  args.walk.Append({.extent = 64, .stride = {1, 0}});
  for (const int architecture : {75, 80, 90, 120, 990}) {
    const auto image = CompileFusedKernel(PlanFusedKernel(args).kernel, architecture);
    ASSERT_EQ(image.status(), absl::OkStatus());
    EXPECT_EQ(image->starts_with("\177ELF"), architecture != 990);
    EXPECT_NE(image->find(kFusedEntryPoint), std::string::npos);
    // Only a spill, or an index that is not constant, would need local memory.
    EXPECT_EQ(image->find("st.local"), std::string::npos);
  }
}

TEST(Nvrtc, CompilesEveryReduction) {
  // VisitReducer passes over the numbers that name no reduction.
  for (int number = 0; number <= UINT8_MAX; ++number) {
    const auto reduction = static_cast<Reduction>(number);
    for (const DType given : {DType::kBool, DType::kFloat16, DType::kComplex128}) {
      const ReducePass pass = {.reduction = reduction,
                               .term_dtype = TermDType(reduction, given),
                               .outer = 1,
                               .length = 64,
                               .inner = IsComplex(given) ? 2 : 1};
      ExpressionArgs terms;
      terms.input_count = terms.instruction_count = 1;
      terms.inputs[0] = {.dtype = given, .data = &terms};
      terms.instructions[0] = {ScalarFunction::kConvert, given, pass.term_dtype, {}};
      terms.walk.Append({.extent = 64, .stride = {1}});
      VisitReducer(reduction, pass.term_dtype, [&](auto, auto) {
        EXPECT_EQ(CompileFusedKernel(PlanFusedReduction(terms, pass), 90).status(),
                  absl::OkStatus());
      });
    }
  }
}

TEST(Nvrtc, AFailureCarriesTheLog) {
  EXPECT_NE(CompileFusedKernel("Missing", 90).status().message().find("\"Missing\" is undefined"),
            std::string::npos);
}

}  // namespace
}  // namespace tensoryard::cuda

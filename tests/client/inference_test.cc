// The types and errors that the client works out, against those that a real daemon gives.

#include "client/inference.h"

#include "absl/strings/str_join.h"
#include "client/local_server.h"
#include "tests/client/random_calls.h"
#include "tests/support/assertions.h"

namespace tensoryard::client {
namespace {

using test::Ok;
using test::RandomCall;

// Each call goes to the daemon, which is slow under a sanitizer, so that build makes fewer.
#ifdef TENSORYARD_SANITIZED
constexpr int kCallsPerOp = 30;
#else
constexpr int kCallsPerOp = 150;
#endif

std::string Describe(const RandomCall& call) {
  std::string text = absl::StrJoin(call.operands, ", ");
  for (const auto& [name, value] : call.attributes)
    absl::StrAppend(&text, ", ", name, "=", FormatAttribute(value));
  return text;
}

std::string Describe(const absl::StatusOr<Answer>& answer) {
  if (!answer.ok()) return answer.status().ToString();
  std::string text = answer->deferrable ? "deferrable" : "urgent";
  for (const auto& [name, type] : answer->results)
    absl::StrAppend(&text, ", ", name, ": ", type ? absl::StrCat(*type) : "unknown");
  return text;
}

class Inference : public testing::Test {
 protected:
  struct Outcome {
    bool is_valid;
    bool asked;
  };

  // Fails the test if the client's answer is not the daemon's.
  Outcome Compare(const std::string& op, const RandomCall& call) {
    std::vector<const TensorType*> types(call.operands.size());
    std::ranges::transform(call.operands, types.begin(), [](auto& type) { return &type; });
    const std::uint64_t before = pipeline_.last_sequence();
    const absl::StatusOr<Answer> ours = inferrer_.Infer({op, types, call.attributes});
    const bool asked = pipeline_.last_sequence() != before;
    // One that knows nothing yet can only ask.
    const absl::StatusOr<Answer> theirs =
        asked ? ours : Inferrer(pipeline_).Infer({op, types, call.attributes});
    EXPECT_EQ(Describe(ours), Describe(theirs)) << op << "(" << Describe(call) << ")";
    return {.is_valid = theirs.ok(), .asked = asked};
  }

  // Goes on until the client has answered `wanted` valid calls alone.
  void CompareMany(const OpInfo& op, const Family& family, int wanted) {
    const auto is_free = [&](const std::string& name) {
      const auto spec = std::ranges::find(op.attributes, name, &AttributeSpec::name);
      return (spec != op.attributes.end() && spec->neutral) ||
             std::ranges::count(family.reads, name) > 0;
    };
    test::RandomCalls calls(op);
    int alone = 0;
    for (int round = 0; alone < wanted && !HasFailure(); ++round) {
      ASSERT_LT(round, 500) << op.name << " is hardly ever answered alone";
      RandomCall call = calls.Fresh();
      int asked = 0;
      for (int i = 0; i < 40; ++i) {
        calls.Vary(call, is_free, /*is_extreme=*/false);
        const Outcome outcome = Compare(op.name, call);
        if (outcome.is_valid) ++(outcome.asked ? asked : alone);
      }
      EXPECT_LE(asked, 1) << op.name << "(" << Describe(call) << ")";
      for (int i = 0; i < 20 && asked > 0; ++i) {
        calls.Vary(call, [](const std::string&) { return true; }, /*is_extreme=*/i % 4 != 0);
        Compare(op.name, call);
      }
    }
  }

  std::unique_ptr<LocalServer> server_ = Ok(LocalServer::Start({"--device=cpu"}));
  std::unique_ptr<Link> link_ = Ok(Link::Open(server_->address(), {}));
  Pipeline pipeline_{*link_, Ok(link_->Ask(&Stub::OpenSession, {})).session()};
  Inferrer inferrer_{pipeline_};
};

TEST_F(Inference, AgreesWithTheDaemonForEveryOpOfAFamily) {
  const v1::ListOpsResponse listed = Ok(link_->Ask(&Stub::ListOps, {}));
  for (const v1::OpInfo& each : listed.ops()) {
    const OpInfo op = wire::FromWire(each);
    if (op.family.empty()) continue;
    const Family* family = Family::Find(op.family);
    ASSERT_NE(family, nullptr) << op.family;
    // The many plain elementwise ops share one rule in the daemon too.
    const bool is_plain = op.family == "elementwise" && op.attributes.empty();
    CompareMany(op, *family, is_plain ? kCallsPerOp / 5 : kCallsPerOp);
  }
}

TEST_F(Inference, AgreesWithTheDaemonOnEveryClassOfFactor) {
  const std::vector<AttributeValue> factors = {0.0,
                                               -0.0,
                                               std::int64_t{1},
                                               1.0,
                                               std::int64_t{-3},
                                               7.0,
                                               0x1p53 - 1,
                                               0x1p53,
                                               -0x1p53,
                                               0x1p54,
                                               HUGE_VAL,
                                               0.5,
                                               std::nan(""),
                                               Complex<double>{2, 1},
                                               true};
  for (const DType dtype : kAllDTypes) {
    const TensorType vector = {dtype, {2}};
    const TensorType matrix = {dtype, {2, 2}};
    for (const AttributeValue& factor : factors) {
      Compare("scal", {{vector}, {{"alpha", factor}}});
      Compare("ger", {{vector, vector}, {{"alpha", factor}}});
      Compare("gemv", {{matrix, vector}, {{"alpha", factor}}});
      Compare("gemv", {{matrix, vector}, {{"beta", factor}}});
      Compare("gemv", {{matrix, vector, vector}, {{"beta", factor}}});
    }
  }
}

TEST_F(Inference, AsksOnceForEachShapeOfAnOpWithNoFamily) {
  for (const std::int64_t rows : {3, 4}) {
    RandomCall call = {{{DType::kFloat32, {rows, 3}}}, {{"k", 2}, {"seed", 0}}};
    EXPECT_TRUE(Compare("truncated_svd", call).asked);
    call.attributes[1].second = 1;
    EXPECT_FALSE(Compare("truncated_svd", call).asked);
  }
}

}  // namespace
}  // namespace tensoryard::client

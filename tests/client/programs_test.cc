// Stored programs, which these tests spell out as messages.

#include <google/protobuf/text_format.h>

#include "client/local_server.h"
#include "client/ops.h"
#include "tensoryard/v1/program.pb.h"
#include "tests/support/assertions.h"

namespace tensoryard::client {
namespace {

using test::Fails;
using test::Ok;

constexpr const char* kProduct = R"pb(
  inputs { label: "x" }
  inputs { label: "y" }
  body {
    parameters: [ 0, 1 ]
    statements {
      operands: [ 0, 1 ]
      results: 2
      op { name: "multiply" }
    }
    results: 2
  }
  result_names: "product"
)pb";

constexpr const char* kSumAndDifference = R"pb(
  inputs { label: "x" }
  inputs { label: "y" }
  body {
    parameters: [ 0, 1 ]
    statements {
      operands: [ 0, 1 ]
      results: 2
      op { name: "add" }
    }
    statements {
      operands: [ 0, 1 ]
      results: 3
      op { name: "subtract" }
    }
    results: [ 2, 3 ]
  }
  result_names: [ "sum", "difference" ]
)pb";

class Programs : public testing::Test {
 protected:
  void Store(std::string_view name, const char* text) const {
    v1::Program program;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &program));
    const std::string bytes =
        std::string("\x89TYPRG\r\n\1\0\0\0", 12) + program.SerializeAsString();
    const TensorType type = {DType::kUint8, {std::ssize(bytes)}};
    Ok(session_.Store(name, Ok(session_.Put(type, std::as_bytes(std::span(bytes))))));
  }

  // Each result's name and last element.
  using Named = std::vector<std::pair<std::string, double>>;
  Named Run(std::string_view name, const std::vector<Operand>& operands) const {
    Named named;
    for (const Result& result : Ok(session_.CallProgram(name, operands)))
      named.emplace_back(result.name, Ok(result.array.Get()).as<double>().back());
    return named;
  }

  std::unique_ptr<LocalServer> server_ = Ok(LocalServer::Start({"--device=cpu"}));
  Session session_ = Ok(Session::Connect(server_->address()));
  const std::array<double, 2> values_ = {1, 5};
  Array x_ = Ok(session_.Put(std::span(values_), {2}));
};

TEST_F(Programs, GiveNamedResultsHoweverManyTheyNowHave) {
  for (int round = 0; round < 2; ++round) {
    Store("f", kSumAndDifference);
    EXPECT_EQ(Run("f", {x_, 2}), (Named{{"sum", 7}, {"difference", 3}}));
    EXPECT_EQ(Run("f", {0.5, x_}), (Named{{"sum", 5.5}, {"difference", -4.5}}));
    Store("f", kProduct);
    EXPECT_EQ(Run("f", {x_, x_}), (Named{{"product", 25}}));
  }
  Ok(session_.Sync());
  EXPECT_EQ(Ok(session_.GetStats()).handles, 1);
}

TEST_F(Programs, FailAtTheCallAndLeaveNothingBehind) {
  using absl::StatusCode;
  Store("f", kProduct);
  const Array longer = Ok(Concat(std::array{x_, x_}));
  EXPECT_TRUE(Fails(session_.CallProgram("g", {x_, x_}), StatusCode::kNotFound, "'g'"));
  EXPECT_TRUE(Fails(session_.CallProgram("f", {x_}), StatusCode::kInvalidArgument, "got 1"));
  EXPECT_TRUE(
      Fails(session_.CallProgram("f", {x_, longer}), StatusCode::kInvalidArgument, "broadcast"));
  EXPECT_TRUE(Fails(session_.CallProgram("\xff", {}), StatusCode::kInvalidArgument, "UTF-8"));
  Ok(session_.Sync());
  EXPECT_EQ(Ok(session_.GetStats()).handles, 2);
}

}  // namespace
}  // namespace tensoryard::client

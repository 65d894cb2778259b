// Sparse matrices, through a real daemon.

#include "client/sparse.h"

#include "client/local_server.h"
#include "tests/support/assertions.h"

namespace tensoryard::client {
namespace {

using test::Fails;
using test::Ok;

class Sparse : public testing::Test {
 protected:
  using Doubles = std::vector<double>;

  template <typename T>
  Array Vector(const std::vector<T>& values) const {
    return Ok(session_.Put(std::span(values), {std::ssize(values)}));
  }

  static Doubles Read(const absl::StatusOr<Array>& array) {
    const HostArray host = Ok(Ok(array).Get());
    return {host.as<double>().begin(), host.as<double>().end()};
  }

  std::unique_ptr<LocalServer> server_ = Ok(LocalServer::Start({"--memory-limit=64MiB"}));
  Session session_ = Ok(Session::Connect(server_->address()));
  // [[3, 0, 4], [0, 2, 0]]
  SparseMatrix a_ = Ok(SparseMatrix::Of(Vector<double>({3, 4, 2}), Vector<int>({0, 2, 1}),
                                        Vector<int>({0, 2, 3}), 3));
};

TEST_F(Sparse, IsMultipliedScaledSummedAndFactored) {
  const Array x = Vector<double>({1, 10, 100});
  const Array y = Vector<double>({1, 10});
  EXPECT_EQ(Read(Matmul(a_, x)), (Doubles{403, 20}));
  EXPECT_EQ(Read(Matmul(y, a_)), (Doubles{3, 20, 4}));
  EXPECT_EQ(Read(Matmul(Ok(Scale(a_.Transposed(), 2)), y)), (Doubles{6, 40, 8}));
  const Array swap = Ok(session_.Put(std::span<const double>(Doubles{0, 1, 1, 0}), {2, 2}));
  EXPECT_EQ(Read(Matmul(swap, a_)), (Doubles{0, 2, 0, 3, 0, 4}));
  EXPECT_EQ(Read(Sum(a_, 0)), (Doubles{3, 2, 4}));
  EXPECT_EQ(Read(Sum(a_.Transposed(), 0)), (Doubles{7, 2}));
  EXPECT_EQ(Read(Sum(a_)), Doubles{9});
  EXPECT_EQ(Read(Ok(a_.Transposed().Call("gemv", {&x, 1}, {{"trans", true}}))[0].array),
            (Doubles{403, 20}));
  EXPECT_NEAR(Read(Ok(TruncatedSvd(a_, 1)).s)[0], 5, 1e-14);
  EXPECT_TRUE(Fails(a_.Call("exp", {}), absl::StatusCode::kInvalidArgument,
                    "exp cannot take a sparse matrix"));
}

TEST_F(Sparse, IsStoredListedAndLoaded) {
  const Change change = Ok(Storing({.name = "t", .attrs = R"( {"by": "me"})"}, a_.Transposed()));
  Ok(session_.Update({&change, 1}));
  EXPECT_EQ(SparseLayoutOf(Ok(StoreSparse(session_, "a", a_))), a_.layout());
  Ok(session_.Store("x", a_.values()));
  const std::vector<StoredTensor> listed = Ok(session_.List());
  EXPECT_EQ(SparseLayoutOf(listed[1]), (SparseLayout{.rows = 3, .columns = 2, .entries = 3}));
  EXPECT_EQ(listed[1].attrs, R"({"tensoryard.sparse":[3,2,3,15,4],"by": "me"})");
  EXPECT_EQ(SparseLayoutOf(listed[2]), std::nullopt);
  EXPECT_EQ(Read(Ok(LoadSparse(session_, "t")).values()), (Doubles{3, 2, 4}));
  EXPECT_TRUE(Fails(LoadSparse(session_, "x"), absl::StatusCode::kInvalidArgument,
                    "does not hold a sparse matrix"));
}

}  // namespace
}  // namespace tensoryard::client

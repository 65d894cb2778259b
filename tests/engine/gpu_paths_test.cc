// The GPU beside the host, at the sizes where its kernels take another path.

#include <cmath>

#include "tests/support/beside_host.h"
#include "tests/support/factors.h"

namespace tensoryard::test {
namespace {

Attributes::value_type Integer(const char* name, std::int64_t value) { return {name, value}; }

class GpuPaths : public BesideHost {
 protected:
  void Expect(std::string_view op, const Values& operands, const Attributes& attributes = {}) {
    SCOPED_TRACE(absl::StrCat(op, " of ", operands[0]->get()->type()));
    EXPECT_TRUE(Compare(op, operands, attributes));
  }

  ValuePtr Any(DType dtype, const Shape& shape, Layout layout = Layout::kDense) {
    return Put(Random(dtype, shape), layout);
  }

  Array Indices(const Shape& shape, std::int64_t low, std::int64_t high) {
    Array indices = Random(DType::kInt64, shape);
    for (Number& index : indices.values)
      index = static_cast<Real>(low + static_cast<std::int64_t>(random_() % (high - low)));
    return indices;
  }

  // With many ties, both zeros, NaN and the infinities.
  ValuePtr Awkward(DType dtype, const Shape& shape) {
    Array x = Random(dtype, shape);
    const std::array<Real, 6> specials = {0.0, -0.0, NAN, INFINITY, -INFINITY, 1};
    for (Number& value : x.values) {
      if (!IsIntegerOrBool(dtype) && random_() % 4 == 0)
        value = specials[random_() % specials.size()];
    }
    return Put(x);
  }

  // Hermitian, well conditioned, and with eigenvalues that lie apart.
  Array Definite(DType dtype, std::int64_t count, std::int64_t n, Real scale = 1) {
    Array a = Random(DType::kComplex128, {count, n, n});
    const Array adjoint = Adjoint(a);
    for (std::int64_t i = 0; i < std::ssize(a.values); ++i) {
      const Number sum = (a.values[i] + adjoint.values[i]) / static_cast<Real>(64 * n * n);
      const Real diagonal = i % n == i / n % n ? 1 + (static_cast<Real>(i % n) / n) : 0;
      a.values[i] = ((IsComplex(dtype) ? sum : sum.real()) + diagonal) * scale;
    }
    a.type.dtype = IsComplex(dtype) ? DType::kComplex128 : DType::kFloat64;
    return Converted(a, dtype);
  }
};

TEST_P(GpuPaths, ReductionsAndScansOfEveryGeometry) {
  for (const Shape& shape : std::vector<Shape>{
           {1, 20'011, 1}, {3, 9000, 1}, {700, 3, 1}, {40, 100, 1}, {1, 5000, 3}, {2, 300, 45}}) {
    for (const DType dtype : {DType::kFloat32, DType::kComplex128, DType::kInt8}) {
      const ValuePtr x = Any(dtype, shape);
      for (const char* op : {"sum", "var", "max"}) {
        if (!IsComplex(dtype) || op == std::string_view("sum"))
          Expect(op, {x}, {{"axes", IntList{1}}});
      }
      Expect("cumulative_sum", {x}, {Integer("axis", 1)});
    }
    Expect("argmax", {Awkward(DType::kFloat64, shape)}, {Integer("axis", 1)});
    Expect("cumulative_max", {Any(DType::kFloat32, shape)}, {Integer("axis", 1)});
    Expect("cumulative_min", {Any(DType::kInt16, shape)}, {Integer("axis", 1)});
    Expect("argmin", {Any(DType::kInt16, shape, Layout::kReversed)}, {Integer("axis", 1)});
  }
}

TEST_P(GpuPaths, ANormOfHalvesWithATail) {
  Expect("vector_norm", {Any(DType::kFloat16, {262'151})});
}

TEST_P(GpuPaths, MasksOfSeveralTiles) {
  for (const DType dtype : {DType::kUint8, DType::kFloat32, DType::kComplex128}) {
    for (const Layout layout : {Layout::kDense, Layout::kPadded}) {
      // The middle tile has no true value.
      Array mask = Random(DType::kBool, {13'001});
      std::fill_n(mask.values.begin() + 4000, 4500, 0);
      const std::int64_t trues = std::ranges::count(mask.values, Number(1));
      const Values operands = {Any(dtype, {13'001}), Put(mask, layout)};
      Expect("nonzero", {operands[1]});
      Expect("extract", operands);
      Expect("place", {operands[0], operands[1], Any(dtype, {trues})});
    }
  }
}

TEST_P(GpuPaths, ScatteredExtremes) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kUint64}) {
    for (const std::int64_t length : {3, 5000}) {
      const Values operands = {Awkward(dtype, {4000}), Put(Indices({4000}, -length, length)),
                               Awkward(dtype, {length})};
      for (const char* op : {"scatter_max", "scatter_min"}) Expect(op, operands);
    }
  }
}

TEST_P(GpuPaths, NarrowProducts) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex128, DType::kInt32}) {
    for (const Layout layout : {Layout::kDense, Layout::kColumnMajor}) {
      Expect("matmul", {Any(dtype, {70, 3, 2}, layout), Any(dtype, {70, 2, 5})});
      Expect("matmul", {Any(dtype, {900, 8}), Any(dtype, {8, 7}, layout)});
      Expect("matmul", {Any(dtype, {900, 3}, layout), Any(dtype, {3})});
    }
  }
}

TEST_P(GpuPaths, SortsKeepTiesAndZerosInOrder) {
  for (const Shape& shape : std::vector<Shape>{{1, 5000}, {3, 2049}, {2, 2048}, {700, 5}, {5, 1}}) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt64, DType::kUint32}) {
      const Attributes order = {{"descending", random_() % 2 == 0}};
      const ValuePtr x = Awkward(dtype, shape);
      const Values on_host = {std::make_shared<Value>(x->get()->PlacedOn(Placement::kHost))};
      EXPECT_TRUE(
          Identical(Call("sort", {x}, order), Get(Queue(*session_, "sort", on_host, order)[0])));
      Expect("argsort", {x}, order);
      for (const std::int64_t k : {1, 7, 900}) {
        if (k <= shape[1]) Expect("top_k", {x}, {Integer("k", k), {"largest", random_() % 2 == 0}});
      }
    }
  }
  Expect("unique_all", {Awkward(DType::kFloat32, {50, 60})});
  Expect("isin", {Awkward(DType::kFloat32, {3000}), Awkward(DType::kFloat32, {40})});
  Expect("nonzero", {Awkward(DType::kFloat32, {9, 30, 11})});
}

TEST_P(GpuPaths, PartitionsOfManyLongLines) {
  constexpr std::int64_t kLength = 2500;
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kUint64}) {
    const ValuePtr x = Awkward(dtype, {6, kLength});
    const Array sorted = Call("sort", {x});
    for (const IntList& places :
         std::vector<IntList>{{1249, 1250}, {0, 7, 1000, 1900, 2400, 2499}}) {
      // It is right if sorting the pieces between the places sorts the whole line.
      const ValuePtr parted = Queue(*session_, "partition", {x}, {{"kth", places}})[0];
      IntList cuts = {0};
      for (const std::int64_t place : places) cuts.insert(cuts.end(), {place, place + 1});
      cuts.push_back(kLength);
      Values pieces;
      for (std::size_t i = 1; i < cuts.size(); ++i) {
        const Attributes piece = {{"starts", IntList{0, cuts[i - 1]}},
                                  {"stops", IntList{6, cuts[i]}},
                                  {"steps", IntList{1, 1}}};
        pieces.push_back(Queue(*session_, "sort", Queue(*session_, "slice", {parted}, piece))[0]);
      }
      EXPECT_TRUE(Identical(Call("concat", pieces, {Integer("axis", 1)}), sorted)) << Name(dtype);
    }
  }
}

TEST_P(GpuPaths, TheLastWriteWins) {
  for (const std::int64_t writes : {1, 50, 2500}) {
    for (const std::int64_t row : {1, 3, 8}) {
      const ValuePtr x = Any(DType::kFloat32, {40, 5, row});
      const ValuePtr first = Put(Indices({writes}, -40, 40));
      Expect("gather", {x, first});
      Expect("scatter", {x, Any(DType::kFloat32, {writes, 5, row}), first});
      Expect("scatter",
             {x, Any(DType::kInt8, {writes, row}), first, Put(Indices({writes}, -5, 5))});
    }
  }
}

TEST_P(GpuPaths, SparseSumsOfLongAndShortRuns) {
  for (const DType dtype : {DType::kFloat64, DType::kComplex64, DType::kInt32}) {
    const ValuePtr values = Any(dtype, {4000});
    const ValuePtr pointers = Put(Vector(DType::kInt64, {2, 2, 5, 1700, 1701, 2300, 3990}));
    for (const Shape& shape : std::vector<Shape>{{90}, {90, 3}, {90, 33}, {90, 0}})
      Expect("csr_matmul", {values, Put(Indices({4000}, 0, 90)), pointers, Any(dtype, shape)});
    const Values matrix = {values, Put(Indices({4000}, 0, 90)), pointers};
    Expect("csr_transpose", matrix, {Integer("columns", 95)});
    for (const Shape& shape : std::vector<Shape>{{6}, {6, 3}, {6, 0}}) {
      Expect("csr_matmul", {values, matrix[1], pointers, Any(dtype, shape)},
             {Integer("columns", 95), {"trans", true}});
    }
    for (const std::int64_t length : {3, 5000})
      Expect("scatter_add", {values, Put(Indices({4000}, 0, length)), Any(dtype, {length})});
    for (const std::int64_t rows : {1, 40, 3000}) {
      Expect("scatter_add",
             {Any(dtype, {1500, 5}), Put(Indices({1500}, 0, rows)), Any(dtype, {rows, 5})});
    }
    for (const bool lower : {false, true}) {
      const Values operands = {Any(dtype, {150 * 151 / 2}), Any(dtype, {150})};
      for (const bool transpose : {false, true})
        Expect("tpmv", operands,
               {{"lower", lower}, {"trans", transpose}, {"unit_diagonal", lower == transpose}});
      Expect("spr", {operands[1], operands[0]}, {{"lower", lower}});
    }
  }
}

TEST_P(GpuPaths, LongAndShortSegments) {
  const ValuePtr pointers = Put(Vector(DType::kInt64, {2, 2, 5, 1700, 1701, 2300, 3990}));
  for (const DType dtype : {DType::kFloat64, DType::kFloat16, DType::kInt8, DType::kBool}) {
    for (const Shape& shape : std::vector<Shape>{{1, 4000}, {3, 4000}, {2, 4000, 17}}) {
      const ValuePtr x = Any(dtype, shape);
      for (const char* op : {"segment_sum", "segment_max", "segment_min"})
        Expect(op, {x, pointers}, {Integer("axis", 1)});
    }
  }
}

TEST_P(GpuPaths, FewBinsAndMany) {
  const ValuePtr weights = Any(DType::kFloat32, {20'000});
  for (const std::int64_t length : {3, 5000}) {
    const ValuePtr indices = Put(Indices({20'000}, 0, length));
    Expect("bincount", {indices}, {Integer("length", length)});
    Expect("bincount", {indices, weights}, {Integer("length", length)});
  }
  const ValuePtr x = Awkward(DType::kFloat32, {20'000});
  const ValuePtr edges = Put(Vector(DType::kFloat64, {-2, 0, 0, 0.25, 1}));
  Expect("histogram", {x, edges});
  Expect("histogram", {x, Put(Vector(DType::kFloat32, {-1, -0.5, 0, 0.5, 1}))});
  Expect("histogram", {x, edges, weights});
}

TEST_P(GpuPaths, CorrelationsWithShortAndLongKernels) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex128, DType::kInt32}) {
    for (const std::int64_t taps : {3, 300, 700})
      Expect("correlate", {Any(dtype, {2, 700}), Any(dtype, {taps})});
  }
}

TEST_P(GpuPaths, InterpolationAtAndBeyondTheKnots) {
  Expect("interp", {Awkward(DType::kFloat32, {2000}), Put(Vector(DType::kFloat64, {-2, 0, 0, 1})),
                    Any(DType::kInt16, {4})});
}

TEST_P(GpuPaths, BadIndicesGiveTheHostsErrors) {
  const ValuePtr x = Any(DType::kFloat32, {4});
  const ValuePtr counts = Any(DType::kInt32, {4, 2});
  const ValuePtr pointers = Put(Vector(DType::kInt64, {0, 1, 4}));
  for (const Real bad : {4.0L, -5.0L, 0x1p62L}) {
    const ValuePtr indices = Put(Vector(DType::kInt64, {0, 1, bad, 3}));
    EXPECT_FALSE(Compare("take", {x, indices}));
    EXPECT_FALSE(Compare("gather", {Any(DType::kInt8, {4, 4}), indices, indices}));
    EXPECT_FALSE(Compare("scatter", {x, x, indices}));
    EXPECT_FALSE(Compare("scatter_add", {x, indices, x}));
    EXPECT_FALSE(Compare("scatter_add", {counts, indices, counts}));
    EXPECT_FALSE(Compare("scatter_max", {x, indices, x}));
    EXPECT_FALSE(Compare("bincount", {indices}, {Integer("length", 4)}));
    EXPECT_FALSE(Compare("bincount", {indices, x}, {Integer("length", 4)}));
    EXPECT_FALSE(Compare("segment_max", {x, Put(Vector(DType::kInt64, {0, 1, bad + 1}))}));
    EXPECT_FALSE(Compare("csr_matmul", {x, indices, pointers, x}));
    EXPECT_FALSE(Compare("csr_transpose", {x, indices, pointers}, {Integer("columns", 4)}));
    EXPECT_FALSE(Compare("csr_matmul", {x, Put(Indices({4}, 0, 4)),
                                        Put(Vector(DType::kInt64, {0, 1, bad + 1})), x}));
  }
}

TEST_P(GpuPaths, FourierTransformsOfEveryLayout) {
  for (const Shape& shape :
       std::vector<Shape>{{1, 210, 1}, {5, 16, 1}, {1, 13, 4}, {3, 20, 14}, {2, 1, 1}}) {
    for (const bool inverse : {false, true}) {
      const Attributes how = {
          Integer("axis", 1), {"inverse", inverse}, {"scale", inverse ? 0.25 : 1.0}};
      const auto with = [&](Attributes::value_type more) {
        Attributes all = how;
        all.push_back(std::move(more));
        return all;
      };
      Expect("dft", {Any(DType::kComplex64, shape)}, how);
      Expect("dft", {Any(DType::kFloat64, shape, Layout::kPadded)}, with({"to_half", true}));
      for (const std::int64_t odd : {0, 1})
        Expect("dft", {Any(DType::kComplex128, shape)},
               with(Integer("from_half", std::max<std::int64_t>((2 * shape[1]) - 2 + odd, 1))));
    }
  }
}

TEST_P(GpuPaths, TransposesRangesAndRandomNumbers) {
  for (const DType dtype : {DType::kUint8, DType::kFloat32, DType::kComplex128})
    for (const Shape& shape : std::vector<Shape>{{45, 3, 70}, {3, 45, 70}})
      Expect("copy", {Any(dtype, shape, Layout::kColumnMajor)});
  const Values seed = {Put(Reshaped(Vector(DType::kInt64, {-0x1234'5678'9abcL}), {}))};
  for (const char* op : {"random_uniform", "random_normal"}) {
    for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kFloat64})
      Expect(op, seed, {{"shape", IntList{3000}}, To(dtype)[0]});
  }
  Expect("random_permutation", seed, {Integer("count", 3000)});
  Expect("linspace", {Any(DType::kFloat64, {}), Any(DType::kComplex64, {})},
         {Integer("count", 3000)});
}

TEST_P(GpuPaths, StacksInBatchesAndOneByOne) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex128}) {
    for (const auto& [count, n] : {std::pair{300, 3}, {5, 4}, {70, 8}, {3, 13}, {3, 33}, {2, 40}}) {
      for (const Layout layout : {Layout::kDense, Layout::kColumnMajor}) {
        const ValuePtr a = Put(Definite(dtype, count, n), layout);
        const ValuePtr b = Any(dtype, {count, n, 3});
        for (const char* op : {"cholesky", "det", "eigh", "qr"}) Expect(op, {a});
        Expect("solve", {a, b});
        Expect("solve_triangular", {a, b}, {{"upper", layout == Layout::kDense}});
      }
      const ValuePtr zeros =
          Put(Mapped(Random(dtype, {count, n, n}), [](Number) { return Number(0); }));
      Expect("det", {zeros});
      for (const char* op : {"inv", "cholesky"}) EXPECT_FALSE(Compare(op, {zeros}));
    }
  }
}

TEST_P(GpuPaths, OddValuesInMatricesAndSparseSums) {
  const auto square = [&](DType dtype, std::vector<Number> values) {
    return Put(Reshaped(Vector(dtype, std::move(values)), {2, 2}));
  };
  Expect("det", {square(DType::kFloat64, {0, 0, 0, NAN})});
  Expect("det", {square(DType::kFloat32, {1, 0, 0, 0x1p-140L})});
  Expect("eigh", {square(DType::kComplex64, {{0x1p-100L, 0x1p100L}, 0, 0, 0x1p-99L})});
  const Array zero = Vector(DType::kFloat32, {-0.0});
  EXPECT_TRUE(
      Identical(Call("scatter_add", {Put(zero), Put(Indices({1}, 0, 1)), Put(zero)}), zero));
}

TEST_P(GpuPaths, EigenvectorsOfRealMatricesComeInPairs) {
  const Array a = Random(DType::kFloat64, {3, 9, 9});
  const std::vector<Array> pairs = Ok(TryCall("eig", {Put(a)}));
  Array scaled = pairs[1];
  for (std::size_t i = 0; i < scaled.values.size(); ++i)
    scaled.values[i] *= pairs[0].values[(i / 81 * 9) + (i % 9)];
  EXPECT_TRUE(Within(1e-13, Product(Converted(a, DType::kComplex128), pairs[1]), scaled));
}

TEST_P(GpuPaths, MatricesOfExtremeSizeAreRescaled) {
  for (const Real scale : {0x1p80L, 0x1p-80L}) {
    for (const std::int64_t n : {4, 36}) {
      const Array a = Definite(DType::kFloat32, 2, n, scale);
      ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
      for (const char* op : {"eigh", "qr"}) Expect(op, {Put(a)});
    }
  }
}

TEST_P(GpuPaths, TheFastSvdDriversSeldomFail) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kComplex64}) {
    for (const Shape& shape : std::vector<Shape>{{20, 3, 3}, {4, 32, 32}, {3, 30, 9}, {70, 40}}) {
      const Array a = Random(dtype, shape);
      ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
    }
  }
  EXPECT_EQ(engine_->accelerator()->SvdFallbacks(), 0);
}

TEST_P(GpuPaths, DeepProductsKeepTheirAccuracy) {
  // Terms of one sign make the roundings of a plain sum add up.
  constexpr std::int64_t kDepth = 2'000'003;
  const ValuePtr terms = Queued(Filled(4 * 8 * kDepth, 0.1F));
  const auto view = [&](Shape shape, Strides strides) {
    return std::make_shared<Value>(terms->get()->View(std::move(shape), std::move(strides)));
  };
  const Real sum = Real{0.1F} * Real{0.1F} * kDepth;
  const ValuePtr x = view({kDepth}, {1});
  for (const ValuePtr& a :
       {x, view({2, kDepth}, {kDepth, 1}), view({8, kDepth}, {1, 8}), view({2, kDepth}, {1, 2})}) {
    for (const Number value : Call("matmul", {a, x}).values)
      EXPECT_LT(std::abs(value - sum), 1e-5 * sum);
  }
  for (const Number value :
       Call("matmul", {view({2, kDepth}, {1, 2}), view({kDepth, 2}, {1, kDepth})}).values)
    EXPECT_LT(std::abs(value - sum), 1e-5 * sum);
  for (const Layout layout : {Layout::kDense, Layout::kColumnMajor, Layout::kPadded})
    Expect("matmul", {Any(DType::kComplex64, {2, 3, 1100}, layout),
                      Any(DType::kComplex64, {2, 1100, 5}, layout)});
}

INSTANTIATE_TEST_SUITE_P(On, GpuPaths, testing::Values("simulated_cuda", "cuda"), DeviceLabel);

}  // namespace
}  // namespace tensoryard::test

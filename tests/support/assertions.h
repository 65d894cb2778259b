#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <iomanip>
#include <stdexcept>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tests/support/reference.h"

namespace tensoryard::test {

// GoogleTest fails the test with the message.
inline void Ok(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Ok(absl::StatusOr<T> outcome) {
  Ok(outcome.status());
  return *std::move(outcome);
}

inline testing::AssertionResult Fails(const absl::Status& status, absl::StatusCode code,
                                      std::string_view words) {
  if (status.code() == code && status.message().find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "got " << status << ", not " << code << " with \"" << words << '"';
}

template <typename T>
testing::AssertionResult Fails(const absl::StatusOr<T>& outcome, absl::StatusCode code,
                               std::string_view words) {
  return Fails(outcome.status(), code, words);
}

// Whether `matches(actual, expected, index)` holds for every element, and the types are equal.
template <typename Matches>
testing::AssertionResult AllMatch(const Array& actual, const Array& expected, Matches matches) {
  if (actual.type != expected.type) {
    return testing::AssertionFailure()
           << absl::StrCat("got ", actual.type, ", not ", expected.type);
  }
  for (std::size_t i = 0; i < actual.values.size(); ++i) {
    if (matches(actual.values[i], expected.values[i], i)) continue;
    return testing::AssertionFailure() << std::setprecision(21) << "element " << i << " is "
                                       << actual.values[i] << ", not " << expected.values[i];
  }
  return testing::AssertionSuccess();
}

// Tells the zeros apart, and takes all NaNs as one.
inline testing::AssertionResult Identical(const Array& actual, const Array& expected) {
  const auto same = [](Real a, Real b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  return AllMatch(actual, expected, [&](Number a, Number b, std::size_t) {
    return same(a.real(), b.real()) && same(a.imag(), b.imag());
  });
}

inline testing::AssertionResult Within(Real bound, const Array& actual, const Array& expected) {
  return AllMatch(actual, expected,
                  [&](Number a, Number b, std::size_t) { return std::abs(a - b) <= bound; })
         << " within " << bound;
}

}  // namespace tensoryard::test

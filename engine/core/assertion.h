#pragma once

// Checks of what must hold if our own code is right. They are never for a client's input.

namespace tensoryard {

// True in sanitizer builds, and wherever TENSORYARD_ASSERTIONS is set, as it is in the tests. The
// switch is made at run time so that the tests run the very programs that users do.
extern const bool assertions_are_on;

[[noreturn]] void FailAssertion(const char* condition, const char* file, int line);

}  // namespace tensoryard

// The condition is not evaluated while assertions are off.
#define TY_ASSERT(condition)                                                \
  (__builtin_expect(::tensoryard::assertions_are_on, false) && !(condition) \
       ? ::tensoryard::FailAssertion(#condition, __FILE__, __LINE__)        \
       : void())

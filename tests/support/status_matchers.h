// GoogleTest matchers for Status and Result.
#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <stdexcept>

#include "common/errors.h"

namespace gantry {

inline void PrintTo(const Status& status, std::ostream* out) { *out << status.to_string(); }
template <typename T>
void PrintTo(const Result<T>& result, std::ostream* out) {
  *out << result.status().to_string();
}

MATCHER(IsOk, "") { return arg.ok(); }

MATCHER_P2(FailsWith, code, text, fmt::format("is {} and mentions '{}'", to_string(code), text)) {
  const Status& status = status_of(arg);
  return status.code() == code && status.message().find(text) != std::string::npos;
}

// The value. An error fails the test, where Result::value() would end the program.
template <typename T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().to_string());
  return std::move(result).value();
}

}  // namespace gantry

#define ASSERT_OK(outcome) ASSERT_THAT(outcome, ::gantry::IsOk())
#define EXPECT_OK(outcome) EXPECT_THAT(outcome, ::gantry::IsOk())

// A template can fail at almost any step, so this folder throws. ChatTemplate turns that into a status.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace gemcut::jinja {

struct Error {
  std::string cause;
  int line = 0;          // From 1; 0 until known.
  bool refusal = false;  // The template called raise_exception, and `cause` is its own words.
};

// Joins the parts of a cause, shortening any that would flood a terminal.
std::string Cause(std::initializer_list<std::string_view> parts);

template <typename... Parts>
[[noreturn]] void FailAt(int line, const Parts&... parts) {
  throw Error{.cause = Cause({parts...}), .line = line};
}

// Leaves the line for the evaluator to fill in.
template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  FailAt(0, parts...);
}

}  // namespace gemcut::jinja

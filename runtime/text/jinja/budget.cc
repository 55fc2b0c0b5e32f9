#include "runtime/text/jinja/budget.h"

#include <string>

#include "runtime/platform/status.h"
#include "runtime/text/jinja/error.h"

namespace gemcut::jinja {
namespace {

thread_local Budget* current = nullptr;

}  // namespace

Budget::Budget(size_t steps, size_t bytes) : max_steps_(steps), max_bytes_(bytes) {
  GEMCUT_CHECK(current == nullptr);
  current = this;
}

Budget::~Budget() { current = nullptr; }

void Budget::Spend(size_t steps) {
  if (steps > current->max_steps_ - current->steps_) {
    Fail("rendering takes more than the limit of ", std::to_string(current->max_steps_), " steps");
  }
  current->steps_ += steps;
}

void Budget::Reserve(size_t bytes) {
  if (bytes > current->max_bytes_ - current->bytes_) {
    Fail("rendering needs more than the limit of ", std::to_string(current->max_bytes_ >> 20), " MiB of memory");
  }
  SpendOnBytes(bytes);
  current->bytes_ += bytes;
}

void Budget::Release(size_t bytes) { current->bytes_ -= bytes; }

Descent::Descent(int& depth, int limit, int line, int levels) : depth_(depth), levels_(levels) {
  if (depth + levels > limit) FailAt(line, "nesting goes past the limit of ", std::to_string(limit), " levels");
  depth += levels;
}

}  // namespace gemcut::jinja

// The variables of a template, of one loop iteration, or of one macro call.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

// Lives on the stack, above its parent. Names are views of the parsed template.
class Scope {
 public:
  explicit Scope(const Scope* parent) : parent_(parent) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  const Value* Find(std::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
      Budget::Spend(1 + scope->variables_.size() / 8);
      for (const auto& [key, value] : scope->variables_) {
        if (key == name) return &value;
      }
    }
    return nullptr;
  }

  void Set(std::string_view name, Value value) {
    Budget::Spend(1 + variables_.size() / 8 + name.size() / 8);
    for (auto& [key, old] : variables_) {
      if (key != name) continue;
      old = std::move(value);
      return;
    }
    variables_.emplace_back(name, std::move(value));
  }

  // A weak reference from a macro to its defining scope, which detects that the scope has ended.
  std::weak_ptr<const Scope> Watch() {
    if (!alive_) alive_ = {this, [](const Scope*) {}};
    return alive_;
  }

 private:
  const Scope* parent_;
  Vector<std::pair<std::string_view, Value>> variables_;
  std::shared_ptr<const Scope> alive_;
};

}  // namespace gemcut::jinja

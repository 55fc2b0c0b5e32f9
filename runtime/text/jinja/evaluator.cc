#include "runtime/text/jinja/evaluator.h"

#include <list>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/text/jinja/access.h"
#include "runtime/text/jinja/builtins.h"
#include "runtime/text/jinja/operators.h"
#include "runtime/text/jinja/print.h"

namespace gemcut::jinja {
namespace {

// The variables of a template, of one loop iteration, or of one macro call. A scope lives on the stack, above its
// parent. Names are views of the parsed template.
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

void Assign(const Expression& target, const Value& value, Scope& scope) {
  if (target.kind == Expression::kName) return scope.Set(target.text, value);
  if (target.kind == Expression::kAttribute) {
    const std::string& owner = target.operands[0].text;
    const Value* found = scope.Find(owner);
    if (found == nullptr) Fail("'", owner, "' is not a namespace");
    return Put(found->attributes(), target.text, value);
  }
  const Value parts = Iterate(value);
  if (parts.items().size() != target.operands.size()) {
    Fail("expected ", std::to_string(target.operands.size()), " values but got ", std::to_string(Length(parts)));
  }
  for (size_t i = 0; i < target.operands.size(); ++i) Assign(target.operands[i], parts.items()[i], scope);
}

class Evaluator {
 public:
  explicit Evaluator(const Dict& variables) : variables_(variables) {}

  Text Capture(const Body& body, const Scope* parent) {
    Scope scope(parent);
    Text out;
    Execute(body, scope, out);
    return out;
  }

 private:
  // Every statement and expression runs through here, which counts it and gives its line to an error.
  template <typename Work>
  auto Step(int line, Work work) {
    const Descent descent(depth_, kMaxEvaluationDepth, line);
    try {
      Budget::Spend(1);
      return work();
    } catch (Error& error) {
      if (error.line == 0) error.line = line;
      throw;
    }
  }

  Flow Execute(const Body& body, Scope& scope, Text& out) {
    for (const Statement& statement : body) {
      const auto run = [&](const auto& action) { return Run(action, scope, out); };
      const Flow flow = Step(statement.line, [&] { return std::visit(run, statement.action); });
      if (flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

  Flow Run(Flow jump, Scope&, Text&) { return jump; }

  Flow Run(const Print& print, Scope& scope, Text& out) {
    out.Append(ToText(Evaluate(print.value, scope)));
    return Flow::kNext;
  }

  Flow Run(const Set& set, Scope& scope, Text&) {
    Assign(set.target, Evaluate(set.value, scope), scope);
    return Flow::kNext;
  }

  Flow Run(const If& choice, Scope& scope, Text& out) {
    for (const auto& [condition, body] : choice.branches) {
      if (Evaluate(condition, scope).IsTrue()) return Execute(body, scope, out);
    }
    return Flow::kNext;
  }

  // Variables set in one iteration do not survive to the next, which is why templates use namespaces.
  Flow Run(const For& loop, Scope& scope, Text& out) {
    const Value items = ItemsOf(loop, scope);
    for (size_t i = 0; i < items.items().size(); ++i) {
      Scope turn(&scope);
      turn.Set("loop", Loop{items, i});
      Assign(loop.target, items.items()[i], turn);
      if (Execute(loop.body, turn, out) == Flow::kBreak) break;
    }
    Scope otherwise(&scope);
    return items.items().empty() ? Execute(loop.if_empty, otherwise, out) : Flow::kNext;
  }

  Value ItemsOf(const For& loop, const Scope& scope) {
    Value all = Iterate(Evaluate(loop.items, scope));
    if (!loop.condition) return all;
    List kept;
    for (const Value& item : all.items()) {
      Scope trial(&scope);
      Assign(loop.target, item, trial);
      if (Evaluate(*loop.condition, trial).IsTrue()) kept.push_back(item);
    }
    return kept;
  }

  Flow Run(const Macro& macro, Scope& scope, Text&) {
    const auto call = [this, &macro, home = scope.Watch()](Self, Args args) {
      if (home.expired()) Fail("calling the macro '", macro.name, "' after its block has ended is not supported");
      return CallMacro(macro, *home.lock(), args);
    };
    scope.Set(macro.name, Function{.call = call});
    return Flow::kNext;
  }

  Value CallMacro(const Macro& macro, const Scope& home, Args args) {
    Vector<std::string_view> names;
    for (const Macro::Parameter& parameter : macro.parameters) names.push_back(parameter.name);
    List values(names.size());
    args.BindAll(names, values);
    Scope scope(&home);
    for (size_t i = 0; i < values.size(); ++i) {
      const auto& [name, fallback] = macro.parameters[i];
      if (values[i].IsAbsent()) values[i] = fallback ? Evaluate(*fallback, scope) : Value::Undefined(name);
      scope.Set(name, values[i]);
    }
    return Capture(macro.body, &scope);
  }

  Value Evaluate(const Expression& expression, const Scope& scope) {
    return Step(expression.line, [&] { return Compute(expression, scope); });
  }

  Value Compute(const Expression& e, const Scope& scope) {
    const auto operand = [&](size_t index) { return Evaluate(e.operands[index], scope); };
    switch (e.kind) {
      case Expression::kNone:
        return nullptr;
      case Expression::kBool:
        return e.integer != 0;
      case Expression::kInteger:
        return e.integer;
      case Expression::kFloat:
        return e.number;
      case Expression::kString:
        return Text(e.text, kTrusted);
      case Expression::kName:
        return LookUp(e.text, scope);
      case Expression::kAttribute:
        return GetAttribute(operand(0), e.text);
      case Expression::kLabelled:
        return operand(0);
      case Expression::kNegate:
        return Negate(operand(0));
      case Expression::kNot:
        return !operand(0).IsTrue();
      case Expression::kAnd:
      case Expression::kOr: {
        Value left = operand(0);
        return left.IsTrue() == (e.kind == Expression::kOr) ? left : operand(1);
      }
      case Expression::kConditional:
        if (operand(1).IsTrue()) return operand(0);
        return e.operands.size() > 2 ? operand(2) : Value::Undefined("else");
      case Expression::kComparison:
        return Compare(e, scope);
      case Expression::kCall:
      case Expression::kFilter:
      case Expression::kTest:
        return Call(e, scope);
      case Expression::kCapture:
        return Capture(e.body, &scope);
      default:
        return Combine(e, scope);
    }
  }

  // The kinds that evaluate every operand, from left to right.
  Value Combine(const Expression& e, const Scope& scope) {
    List values;
    values.reserve(e.operands.size());
    for (const Expression& operand : e.operands) values.push_back(Evaluate(operand, scope));
    if (e.kind == Expression::kBinary) return Operate(e.text, values[0], values[1]);
    if (e.kind == Expression::kItem) return GetItem(values[0], values[1]);
    if (e.kind == Expression::kSlice) return Slice(values[0], values[1], values[2], values[3]);
    if (e.kind == Expression::kList) return values;
    if (e.kind == Expression::kTuple) return {std::move(values), Value::kTuple};
    Dict dict;
    for (size_t i = 0; i < values.size(); i += 2) Put(dict, values[i], values[i + 1]);
    return dict;
  }

  bool Compare(const Expression& chain, const Scope& scope) {
    Value left = Evaluate(chain.operands[0], scope);
    for (const Expression& link : std::span(chain.operands).subspan(1)) {
      Value right = Evaluate(link, scope);
      if (!Operate(link.text, left, right).IsTrue()) return false;
      left = std::move(right);
    }
    return true;
  }

  Value Call(const Expression& e, const Scope& scope) {
    const Value subject = Evaluate(e.operands[0], scope);
    Arguments args;
    for (const Expression& argument : std::span(e.operands).subspan(1)) {
      if (argument.kind == Expression::kLabelled) {
        Put(args.keywords, argument.text, Evaluate(argument, scope));
      } else {
        args.positional.push_back(Evaluate(argument, scope));
      }
    }
    if (e.kind == Expression::kFilter) return ApplyFilter(e.text, subject, args);
    if (e.kind == Expression::kTest) return ApplyTest(e.text, subject, args);
    if (subject.Is(Value::kUndefined) && e.operands[0].kind == Expression::kAttribute) {
      Fail("the method '", e.operands[0].text, "' is not supported on this value");
    }
    return subject.function().call(subject.function().self, args);
  }

  Value LookUp(std::string_view name, const Scope& scope) {
    Budget::Spend(name.size() / 8);
    if (const Value* local = scope.Find(name)) return *local;
    if (const Value* given = Find(variables_, name)) return *given;
    if (const Builtin global = FindGlobal(name)) return Function{.call = global};
    if (name != "namespace") return Value::Undefined(name);
    const auto make = [this](Self, Args args) { return Value::Namespace(namespaces_.emplace_back(MakeDict(args))); };
    return Function{.call = make};
  }

  const Dict& variables_;
  std::list<Dict, Metered<Dict>> namespaces_;
  int depth_ = 0;
};

}  // namespace

Text Render(const Template& parsed, const Dict& variables) {
  return Evaluator(variables).Capture(parsed.body, nullptr);
}

}  // namespace gemcut::jinja

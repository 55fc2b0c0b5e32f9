// A parsed template.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace gemcut::jinja {

struct Statement;
using Body = std::vector<Statement>;

struct Expression {
  // The comments show `text`, and `operands` as a, b, c and d.
  enum Kind {
    kNone,
    kBool,         // In `integer`.
    kInteger,      // In `integer`.
    kFloat,        // In `number`.
    kString,       // 'text'
    kName,         // text
    kList,         // [a, b]
    kTuple,        // (a, b)
    kDict,         // {a: b, c: d}
    kAttribute,    // a.text
    kItem,         // a[b]
    kSlice,        // a[b:c:d]
    kCall,         // a(b, c)
    kFilter,       // a | text(b, c)
    kTest,         // a is text(b, c)
    kLabelled,     // The keyword argument `text=a`, or the link `text a` in a comparison.
    kNegate,       // -a
    kNot,          // not a
    kAnd,          // a and b
    kOr,           // a or b
    kBinary,       // a text b
    kComparison,   // a b c, where b and c are links
    kConditional,  // a if b else c, perhaps without c
    kCapture,      // What `body` prints.
  };

  Kind kind;
  int line;
  std::string text;
  std::vector<Expression> operands;
  int height = 1;
  int64_t integer = 0;
  double number = 0;
  Body body;
};

struct Print {
  Expression value;
};

// `else` is a branch whose condition is true.
struct If {
  struct Branch {
    Expression condition;
    Body body;
  };
  std::vector<Branch> branches;
};

// A target is a name, a tuple of targets, or an attribute of a namespace.
struct Set {
  Expression target;
  Expression value;
};

struct For {
  Expression target;
  Expression items;
  std::optional<Expression> condition;
  Body body;
  Body if_empty;
};

struct Macro {
  struct Parameter {
    std::string name;
    std::optional<Expression> fallback;
  };
  std::string name;
  std::vector<Parameter> parameters;
  Body body;
};

enum class Flow { kNext, kBreak, kContinue };

struct Statement {
  int line;
  std::variant<Print, If, Set, For, Macro, Flow> action;
};

struct Template {
  Body body;
};

}  // namespace gemcut::jinja

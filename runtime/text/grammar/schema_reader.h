// Checks a JSON Schema's keywords, and resolves those that combine schemas. Everything here throws a SchemaError.
#pragma once

#include <set>
#include <string>

#include "runtime/text/json_text.h"

namespace gemcut::grammar {

struct SchemaError {
  std::string cause;
};

// `when` is empty, or starts with a space.
[[noreturn]] void CannotEnforce(std::string_view keyword, std::string_view when = "");

using Types = std::set<std::string>;

// The types of which a flat schema's values are made: those that it names, or else that its keywords speak of.
Types TypesToWrite(const OrderedJson& flat);

// Those of a flat schema's `const` or `enum` that have its type. Null if it has neither.
OrderedJson ValuesOf(const OrderedJson& flat);

class SchemaReader {
 public:
  // `root` must outlive it.
  explicit SchemaReader(const OrderedJson& root) : root_(root) {}

  // An object with no `$ref` or `allOf`, whose keywords can all be enforced and have values of the right kind.
  OrderedJson Flat(const OrderedJson& schema, int depth = 0);

  // Of a flat schema with `anyOf` or `oneOf`: each alternative, with the rest of the schema.
  std::vector<OrderedJson> Alternatives(const OrderedJson& flat);

  // Counts work, so that a schema which multiplies itself is refused quickly.
  void Spend(size_t amount);

 private:
  const OrderedJson& Resolve(const std::string& reference) const;
  bool Excludes(const OrderedJson& written, const OrderedJson& other, int depth);

  const OrderedJson& root_;
  size_t spent_ = 0;
};

}  // namespace gemcut::grammar

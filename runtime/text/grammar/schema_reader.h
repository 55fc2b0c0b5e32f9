// Checks a JSON Schema's keywords, and resolves those that combine schemas. Everything here throws a SchemaError.
#pragma once

#include <map>
#include <set>
#include <string>

#include "runtime/text/json/json_text.h"

namespace gemcut::grammar {

struct SchemaError {
  std::string cause;
  const OrderedJson* place = nullptr;  // The value at fault, within the schema as it was given.
  std::string remedy = "change the schema, as docs/structured-output.md describes";
  bool is_of_keyword = false;  // Whether `place` is a keyword's value, and removing the keyword fixes the error.
};

// `when` is empty, or starts with a space.
[[noreturn]] void CannotEnforce(std::string_view keyword, const OrderedJson* place, std::string_view when = "");

using Types = std::set<std::string>;

// A schema with no `$ref` or `allOf`, whose keywords can all be enforced and have values of the right kind.
struct FlatSchema {
  OrderedJson json = OrderedJson::object();  // Schemas with equal `json` allow the same values.
  // Points at each keyword's values in the original schema. They differ only for a keyword that can be combined.
  std::map<std::string, std::vector<const OrderedJson*>> places = {};

  bool has(const std::string& keyword) const { return places.contains(keyword); }
  const OrderedJson& At(const std::string& keyword) const { return *places.at(keyword).front(); }
  std::span<const OrderedJson* const> All(const std::string& keyword) const;
  int32_t Count(const char* keyword, int32_t otherwise) const;

  // Returns the types to generate: those that it names, or else those that its keywords imply.
  Types TypesToWrite() const;
  // Returns the values of `const` or `enum` that have the schema's type, or null if it has neither keyword.
  OrderedJson Values() const;

  [[noreturn]] void CannotEnforce(const std::string& keyword, std::string_view when) const {
    grammar::CannotEnforce(keyword, &At(keyword), when);
  }
};

// Whether it is an object with a keyword that constrains values.
bool HasKeyword(const OrderedJson& value);

// Returns the keyword that member `name` misspells, if `schema` lacks that keyword, or else "".
std::string_view LikelyKeyword(const OrderedJson& schema, const std::string& name);

class SchemaReader {
 public:
  // `root` and `spent_in_all`, which counts the work of all schemas in one grammar, must outlive the reader. With
  // `is_loose`, it skips each member that is invalid on its own.
  SchemaReader(const OrderedJson& root, size_t& spent_in_all, bool is_loose)
      : root_(root), spent_in_all_(spent_in_all), is_loose_(is_loose) {}

  bool is_loose() const { return is_loose_; }

  FlatSchema Flat(const OrderedJson& schema, int depth = 0);
  FlatSchema FlatOfBoth(const OrderedJson& first, const OrderedJson& second);

  // Returns each alternative of `anyOf` or `oneOf`, merged with the rest of the schema.
  std::vector<FlatSchema> Alternatives(const FlatSchema& flat);

  // Returns the properties in the schema's order.
  std::vector<std::pair<std::string, FlatSchema>> Properties(const FlatSchema& flat);

  // Counts work, so that a schema which expands exponentially is refused quickly.
  void Spend(size_t amount, const OrderedJson* place = nullptr);

 private:
  const OrderedJson& Resolve(const OrderedJson& reference) const;
  FlatSchema Property(const FlatSchema& flat, const std::string& name);
  bool Excludes(const FlatSchema& written, const FlatSchema& other, int depth);

  const OrderedJson& root_;
  size_t spent_ = 0;
  size_t& spent_in_all_;
  bool is_loose_;
};

}  // namespace gemcut::grammar

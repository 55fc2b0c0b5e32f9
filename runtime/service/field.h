// A place in a request's JSON. Reading it as what it is not throws an ApiError that names it.
#pragma once

#include <vector>

#include "runtime/service/exchange.h"

namespace gemcut::service {

inline constexpr size_t kMostMessages = 16'384;
inline constexpr size_t kMostParts = 1024;  // Of one message.
inline constexpr size_t kMostTools = 512;

class Field {
 public:
  // `body` must outlive it, and the fields taken from it.
  explicit Field(const OrderedJson& body) : value_(&body) {}

  // Null counts as absent. So is every member of an absent field.
  explicit operator bool() const { return !value_->is_null(); }
  Field operator[](const std::string& name) const;
  const OrderedJson& json() const { return *value_; }
  bool is_empty_text() const { return value_->is_string() && Text().empty(); }
  bool is_empty() const { return value_->empty() || is_empty_text(); }  // Absent, "", [] or {}.
  const std::string& path() const { return path_; }

  const std::string& Text() const;
  const OrderedJson& Object() const;
  std::vector<Field> List(size_t least, size_t most) const;
  std::vector<int32_t> TokenIds(int64_t vocab_size) const;
  int64_t Integer(int64_t least, int64_t most) const;

  std::string TextOrNone() const { return *this ? Text() : ""; }

  // These return `otherwise` for an absent field.
  bool Flag(bool otherwise) const;
  float Number(double least, double most, float otherwise) const;
  int64_t Integer(int64_t least, int64_t most, int64_t otherwise) const {
    return *this ? Integer(least, most) : otherwise;
  }

  // The message starts with the field's name.
  template <typename... Parts>
  [[noreturn]] void Refuse(const Parts&... parts) const {
    throw ApiError{400, Cat(path_.empty() ? "the body" : path_, " ", parts...), path_};
  }

  // Reads one input or a list of them, where an input is a text or a list of ids.
  std::vector<Field> Inputs(size_t most) const;

 private:
  Field(const OrderedJson& value, std::string path) : value_(&value), path_(std::move(path)) {}
  void Expect(bool is_right, std::string_view wanted) const;

  const OrderedJson* value_;
  std::string path_;
};

// A list that may be absent.
inline std::vector<Field> ItemsOf(const Field& list, size_t most) {
  return list ? list.List(0, most) : std::vector<Field>();
}

// The text as a JSON string, cut short, for use in an error.
std::string Quoted(std::string_view text);

}  // namespace gemcut::service

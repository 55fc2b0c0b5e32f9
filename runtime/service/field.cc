#include "runtime/service/field.h"

#include <cmath>

namespace gemcut::service {

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 64;
  return JsonText(Cat(text.substr(0, kLongest), text.size() > kLongest ? "..." : ""));
}

void Field::Expect(bool is_right, std::string_view wanted) const {
  if (is_right) return;
  if (!*this) Refuse("is missing; give ", wanted);
  if (value_->is_array()) Refuse("is a list of ", value_->size(), "; give ", wanted);
  const std::string given = value_->is_object() ? "an object" : value_->is_string() ? "a string" : JsonText(*value_);
  Refuse("is ", given, "; give ", wanted);
}

Field Field::operator[](const std::string& name) const {
  static const OrderedJson kAbsent;
  const bool is_there = *this && Object().contains(name);
  return {is_there ? value_->at(name) : kAbsent, Cat(path_, path_.empty() ? "" : ".", name)};
}

const std::string& Field::Text() const {
  Expect(value_->is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

const OrderedJson& Field::Object() const {
  Expect(value_->is_object(), "an object");
  return *value_;
}

std::vector<Field> Field::List(size_t least, size_t most) const {
  Expect(value_->is_array() && value_->size() >= least && value_->size() <= most,
         Cat("a list of ", least, " to ", most, " items"));
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const OrderedJson& item : *value_) items.push_back({item, Cat(path_, "[", items.size(), "]")});
  return items;
}

std::vector<int32_t> Field::TokenIds(int64_t vocab_size) const {
  Expect(value_->is_array(), "a list of token ids");
  std::vector<int32_t> ids;
  ids.reserve(value_->size());
  for (const OrderedJson& id : *value_) {
    const bool is_plain = id.is_number_unsigned() && std::cmp_less(id.get<uint64_t>(), vocab_size);
    ids.push_back(is_plain ? id.get<int32_t>()
                           : Field(id, Cat(path_, "[", ids.size(), "]")).Integer(0, vocab_size - 1));
  }
  return ids;
}

// Some clients write every number with a fraction.
int64_t Field::Integer(int64_t least, int64_t most) const {
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  Expect(std::trunc(value) == value && value >= static_cast<double>(least) && value <= static_cast<double>(most),
         Cat("a whole number from ", least, " to ", most));
  return static_cast<int64_t>(value);
}

bool Field::Flag(bool otherwise) const {
  if (!*this) return otherwise;
  Expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

float Field::Number(double least, double most, float otherwise) const {
  if (!*this) return otherwise;
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  Expect(value >= least && value <= most, Cat("a number from ", least, " to ", most));
  return static_cast<float>(value);
}

std::vector<Field> Field::Inputs(size_t most) const {
  Expect(value_->is_string() || value_->is_array(), "a string, a list of token ids, or a list of either");
  if (value_->is_string() || (!value_->empty() && value_->front().is_number())) return {*this};
  return List(1, most);
}

}  // namespace gemcut::service

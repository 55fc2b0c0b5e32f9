// A stand-in for Metal and for the Objective-C runtime, to be preloaded on x86-64 Linux. It takes one message at a
// time. Where a program breaks one of Apple's documented rules, it says so and exits with status 98.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "tests/gpus/settings.h"

namespace gemcut::test_metal {

using Word = uint64_t;

[[noreturn]] void Fault(const std::string& what);
inline void Require(bool holds, const char* rule) {
  if (!holds) Fault(rule);
}

struct Message {
  std::string_view selector;
  std::array<Word, 4> registers;
  std::array<Word, 6> stack;  // A fifth argument, or two MTLSizes.

  template <typename T>
  T* Pointer(size_t i) const {
    return std::bit_cast<T*>(registers[i]);
  }
  bool Flag(size_t i) const { return (registers[i] & 0xFF) != 0; }
};

// An object starts with one reference. A released one stays in memory, so that a use after free is caught.
class Object {
 public:
  Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  Word Send(const Message& message);
  void Retain();
  void Release();
  void CheckAlive() const;

 protected:
  // Calls Unknown for a selector that it lacks.
  virtual Word Receive(const Message& message) { return Unknown(message); }
  virtual void Die() {}
  Word Unknown(const Message& message) const;

 private:
  int references_ = 1;
};

inline Word Give(Object* object) { return std::bit_cast<Word>(object); }
Word Autorelease(Object* object);

// An argument that must be a living object of this class.
template <typename T>
T& Argument(const Message& message, size_t i) {
  auto* object = dynamic_cast<T*>(message.Pointer<Object>(i));
  if (object == nullptr) Fault(std::string(message.selector) + " got nil, or an object of the wrong class");
  object->CheckAlive();
  return *object;
}

// Keeps an object alive, as Metal does for those that it is given.
template <typename T>
class Held {
 public:
  Held() = default;
  explicit Held(T& object) : object_(&object) { object_->Retain(); }
  Held(const Held& other) : object_(other.object_) {
    if (object_ != nullptr) object_->Retain();
  }
  Held& operator=(Held other) {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Held() {
    if (object_ != nullptr) object_->Release();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }

 private:
  T* object_ = nullptr;
};

// An NSString, or the NSURL or NSError that it describes.
template <char kKind>
struct Text : Object {
  explicit Text(std::string text) : text(std::move(text)) {}
  Word Receive(const Message& message) override {
    if (kKind == 's' && message.selector == "UTF8String") return std::bit_cast<Word>(text.c_str());
    return message.selector == "description" ? Autorelease(new Text<'s'>(text)) : Unknown(message);
  }
  std::string text;
};
using String = Text<'s'>;
using Url = Text<'u'>;
using Error = Text<'e'>;

// Of one object.
struct Array : Object {
  explicit Array(Object& item) : item(item) {}
  Word Receive(const Message& message) override;
  void Die() override { item = {}; }
  Held<Object> item;
};

// Gives nil, and fills in the NSError** that is argument `i`, if there is one.
Word Fail(const Message& message, size_t i, const std::string& why);

// What `alloc` gives for one of Metal's classes, or null.
Object* NewOfClass(std::string_view name);

}  // namespace gemcut::test_metal

// Objective-C's messages and references, from C++. Its runtime and Metal are found when the program runs.
#pragma once

#include <atomic>
#include <string>
#include <utility>

namespace gemcut::metal {

struct Object;
using Id = Object*;

// Whether Metal is here. Nothing else in this folder may be called unless it is.
bool LoadMetal();

// The caller owns the array.
Id CopyAllDevices();

Id Class(const char* name);
void* Selector(const char* name);
void* MessageFunction();

// A selector, with the types of its arguments and result.
template <typename Signature>
struct Method;

template <typename Result, typename... Arguments>
struct Method<Result(Arguments...)> {
  Result operator()(Id receiver, Arguments... arguments) const {
    if (selector == nullptr) selector = Selector(name);
    return reinterpret_cast<Result (*)(Id, void*, Arguments...)>(MessageFunction())(receiver, selector, arguments...);
  }

  const char* name;
  mutable std::atomic<void*> selector = nullptr;
};

// Holds one reference, such as a method named new..., alloc or retain gives.
class Owned {
 public:
  explicit Owned(Id object = nullptr) : object_(object) {}
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Owned();

  Id get() const { return object_; }

 private:
  Id object_;
};

// An autorelease pool. An object that is not Owned lasts as long as the innermost one.
class Pool {
 public:
  Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

 private:
  void* token_;
};

Owned New(const char* class_name);
Id String(const std::string& text);

// These give the text of an NSString and the full description of an NSError. Either may be null.
std::string Text(Id string);
std::string Description(Id error);

}  // namespace gemcut::metal

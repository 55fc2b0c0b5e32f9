#include "tests/gpus/metal/objects.h"

#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <set>
#include <typeinfo>
#include <vector>

namespace gemcut::test_metal {
namespace {

struct Runtime {
  ~Runtime() {
    for (const Object* object : living) Fault(std::string("an object was never released: ") + typeid(*object).name());
    Require(open_pools == 0, "an autorelease pool was never popped");
  }
  std::mutex mutex;
  std::set<Object*> living;
  int open_pools = 0;
  std::set<std::string, std::less<>> selectors;
} runtime;

thread_local std::vector<std::vector<Object*>> pools;

// A class, or the one NSProcessInfo.
struct Class : Object {
  explicit Class(std::string name) : name(std::move(name)) { runtime.living.erase(this); }

  Word Receive(const Message& m) override {
    if (Object* made = m.selector == "alloc" ? NewOfClass(name) : nullptr) return Give(made);
    if (name == "NSString" && m.selector == "stringWithCString:encoding:") {
      Require(m.registers[1] == 4, "text is not given as UTF-8");
      return Autorelease(new String(m.Pointer<char>(0)));
    }
    if (name == "NSURL" && m.selector == "fileURLWithPath:") return Autorelease(new Url(Argument<String>(m, 0).text));
    if (name == "NSArray" && m.selector == "arrayWithObject:") return Autorelease(new Array(Argument<Object>(m, 0)));
    if (name == "NSProcessInfo" && m.selector == "processInfo") return Give(this);
    if (name != "NSProcessInfo" || m.selector != "operatingSystemVersionString") return Unknown(m);
    return Autorelease(new String("Version " + std::to_string(Setting("macos").value_or(15)) + ".1 (Build 0)"));
  }

  std::string name;
};

}  // namespace

void Fault(const std::string& what) {
  std::fprintf(stderr, "Metal's stand-in: %s\n", what.c_str());
  _exit(98);
}

Object::Object() { runtime.living.insert(this); }

void Object::CheckAlive() const {
  if (references_ == 0) Fault(std::string("an object is used after its last release: ") + typeid(*this).name());
}

void Object::Retain() {
  CheckAlive();
  ++references_;
}

void Object::Release() {
  CheckAlive();
  if (--references_ != 0) return;
  runtime.living.erase(this);
  Die();
}

Word Object::Send(const Message& message) {
  CheckAlive();
  if (message.selector == "retain") {
    Retain();
  } else if (message.selector == "release") {
    Release();
  } else if (message.selector != "init") {
    return Receive(message);
  }
  return Give(this);
}

Word Object::Unknown(const Message& message) const {
  Fault(std::string(typeid(*this).name()) + " has no method " + std::string(message.selector));
}

Word Autorelease(Object* object) {
  Require(!pools.empty(), "an object is autoreleased with no pool in place");
  return Give(pools.back().emplace_back(object));
}

Word Array::Receive(const Message& message) {
  if (message.selector == "count") return 1;
  if (message.selector != "objectAtIndex:") return Unknown(message);
  Require(message.registers[0] == 0, "an index is past the end of its array");
  return Give(item.get());
}

Word Fail(const Message& message, size_t i, const std::string& why) {
  if (auto* error = message.Pointer<Word>(i)) *error = Autorelease(new Error(why));
  return 0;
}

// This is returned in the registers of both an integer and a double.
struct Result {
  Word word;
  double number;
};

extern "C" {

// Whatever the method, this reads every register and word of the stack that its arguments could be in.
Result objc_msgSend(Object* receiver, const std::string* selector, Word a, Word b, Word c, Word d,
                    std::array<Word, 6> stack) {
  const std::scoped_lock lock(runtime.mutex);
  const Word result = receiver == nullptr ? 0 : receiver->Send({*selector, {a, b, c, d}, stack});
  return {result, std::bit_cast<double>(result)};
}

Object* objc_getClass(const char* name) {
  const std::scoped_lock lock(runtime.mutex);
  return new Class(name);
}

const std::string* sel_registerName(const char* name) {
  const std::scoped_lock lock(runtime.mutex);
  return &*runtime.selectors.emplace(name).first;
}

size_t objc_autoreleasePoolPush() {
  const std::scoped_lock lock(runtime.mutex);
  ++runtime.open_pools;
  pools.emplace_back();
  return pools.size();
}

void objc_autoreleasePoolPop(size_t depth) {
  const std::scoped_lock lock(runtime.mutex);
  Require(depth == pools.size(), "autorelease pools are popped out of order");
  --runtime.open_pools;
  for (Object* object : pools.back()) object->Release();
  pools.pop_back();
}

}  // extern "C"
}  // namespace gemcut::test_metal

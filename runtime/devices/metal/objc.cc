#include "runtime/devices/metal/objc.h"

#include "runtime/devices/metal/api.h"
#include "runtime/platform/system_library.h"

namespace gemcut::metal {
namespace {

// Loads Metal if it exists, and then finds a symbol anywhere in the process. Returns null if there is none.
template <typename Function>
Function* Find(const char* name) {
  return reinterpret_cast<Function*>(FindSystemSymbol("/System/Library/Frameworks/Metal.framework/Metal", name));
}

// Loading Metal also loads the Objective-C runtime.
struct Functions {
  Id (*devices)() = Find<Id()>("MTLCopyAllDevices");
  void* send = Find<void>("objc_msgSend");
  Id (*get_class)(const char*) = Find<Id(const char*)>("objc_getClass");
  void* (*selector)(const char*) = Find<void*(const char*)>("sel_registerName");
  void* (*push_pool)() = Find<void*()>("objc_autoreleasePoolPush");
  void (*pop_pool)(void*) = Find<void(void*)>("objc_autoreleasePoolPop");
};

const Functions& Found() {
  static const Functions functions;
  return functions;
}

}  // namespace

bool LoadMetal() { return Found().devices != nullptr; }
Id CopyAllDevices() { return Found().devices(); }
Id Class(const char* name) { return Found().get_class(name); }
void* Selector(const char* name) { return Found().selector(name); }
void* MessageFunction() { return Found().send; }

Owned::~Owned() {
  if (object_ != nullptr) object::kRelease(object_);
}

Pool::Pool() : token_(Found().push_pool()) {}
Pool::~Pool() { Found().pop_pool(token_); }

Owned New(const char* class_name) { return Owned(object::kInit(object::kAlloc(Class(class_name)))); }
Id String(const std::string& text) { return string::kWithBytes(Class("NSString"), text.c_str(), kUTF8StringEncoding); }

std::string Text(Id string) { return string == nullptr ? "" : string::kBytes(string); }
std::string Description(Id error) { return error == nullptr ? "no reason given" : Text(object::kDescription(error)); }

}  // namespace gemcut::metal

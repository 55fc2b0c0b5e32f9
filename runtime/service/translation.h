// A request of another API, rewritten as the body of a chat completion.
#pragma once

#include <map>

#include "absl/functional/function_ref.h"
#include "runtime/service/field.h"

namespace gemcut::service {

// It remembers where each field came from, so that an error names the field that the client wrote.
class Translation {
 public:
  const OrderedJson& body() const { return body_; }

  // Calls `read` with the body, and renames the field in any ApiError that it throws.
  void Read(absl::FunctionRef<void(const Field&)> read) const;

  // Does nothing if `from` is absent.
  void Copy(const std::string& name, const Field& from);
  void Set(const std::string& name, OrderedJson value, const Field& origin);
  // Copies those of a chat's settings that `from` has, so that one sent out of habit is honoured or refused.
  void CopySettings(const Field& from);
  void SetSchema(const Field& schema);

  void AddTool(const std::string& name, const std::string& description, OrderedJson parameters, const Field& origin);

  // Errors in the history as a whole name `origin`. Call it before any message is begun.
  void BeginHistory(const Field& origin) { Set("messages", OrderedJson::array(), origin); }
  // A system message after the start becomes the user's. A template might move it to the front, past all that is
  // cached.
  void BeginMessage(std::string_view role, const Field& origin);
  // Does nothing if `text` is empty.
  void AddSystem(const Field& text);
  // Goes on with the last message if it is the assistant's.
  void BeginOrResumeReply(const Field& origin);
  void BeginResult(const std::string& call_id, const Field& origin);

  // These add to the last message. Neighbouring texts become one, a line each.
  void AddText(std::string_view text);
  void AddThought(std::string_view thought);
  void AddImage(std::string url, const Field& origin);
  void AddBase64Image(const Field& data) { AddImage(Cat("data:;base64,", data.Text()), data); }
  void AddPart(OrderedJson part, const Field& origin);
  void AddCall(const std::string& id, const std::string& name, OrderedJson arguments);

  // If the last message is the assistant's and has no calls, the reply goes on with it.
  void ContinueLastReply();

 private:
  struct Origin {
    std::string path;
    bool is_copy = false;  // Whether the paths inside it are the same in both.
  };

  OrderedJson& last() { return body_["messages"].back(); }

  OrderedJson body_ = OrderedJson::object();
  std::map<std::string, Origin> origins_;
  bool is_past_system_ = false;
};

// Refuses each of the fields that asks for anything.
void RefuseAny(const Field& body, std::initializer_list<const char*> names, std::string_view remedy = "leave it out");

}  // namespace gemcut::service

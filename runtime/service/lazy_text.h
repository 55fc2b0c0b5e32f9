// Text whose parts are written only as they are read, so that a long answer is never in memory whole.
#pragma once

#include <deque>
#include <functional>
#include <string>

namespace gemcut::service {

class LazyText {
 public:
  void Add(std::string text) { parts_.push_back(Written(std::move(text))); }
  void PutBack(std::string text) { parts_.push_front(Written(std::move(text))); }
  // Writers are called once, in order.
  void AddLater(std::function<std::string()> write) { parts_.push_back(std::move(write)); }

  void Clear() { parts_.clear(); }
  bool empty() const { return parts_.empty(); }

  // Whole parts, until it has `bytes` or all.
  std::string Take(size_t bytes = SIZE_MAX) {
    std::string text;
    for (; !parts_.empty() && text.size() < bytes; parts_.pop_front()) text += parts_.front()();
    return text;
  }

 private:
  static std::function<std::string()> Written(std::string text) {
    return [text = std::move(text)]() mutable { return std::move(text); };
  }

  std::deque<std::function<std::string()>> parts_;
};

}  // namespace gemcut::service

// Parses requests' bodies, a few at a time, since a parsed one takes many times its size.
#pragma once

#include <atomic>

#include "runtime/service/field.h"
#include "runtime/service/semaphore.h"

namespace gemcut::service {

// Safe to use from several threads.
class BodyReader {
 public:
  using TextCounter = std::function<size_t(const OrderedJson&)>;

  // Calls `read` with the body, which is then freed. `count_text` is for a route that takes media, and gives the size
  // of a body's strings apart from them.
  void Read(Request& request, absl::FunctionRef<void(const Field&)> read, const TextCounter& count_text = {});

 private:
  static constexpr int kMostReaders = 4;

  // A small body never waits for a large one, nor text for media to be decoded.
  Semaphore small_readers_{kMostReaders}, large_readers_{kMostReaders}, media_readers_{kMostReaders};
  std::atomic<size_t> reading_bytes_ = 0;
};

}  // namespace gemcut::service

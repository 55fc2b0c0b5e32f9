#include "runtime/service/body_reader.h"

#include "absl/cleanup/cleanup.h"
#include "runtime/service/media_parts.h"

namespace gemcut::service {
namespace {

constexpr size_t kSmallBodyBytes = size_t{64} << 10;

// An upper bound on the memory that a body takes while it is parsed, translated, read and destroyed.
size_t BytesToRead(std::string_view body) {
  constexpr size_t kPerValue = 128, kPerByte = 4;
  const auto starts_value = [](char c) { return c == ',' || c == ':' || c == '[' || c == '{'; };
  return kPerValue * std::ranges::count_if(body, starts_value) + kPerByte * body.size();
}

// Media may make a body larger than its text may be. What lies between the strings is counted before it is parsed,
// since that decides how many values there are.
OrderedJson ParseBody(const std::string& body, size_t most_text_bytes, const BodyReader::TextCounter& count_text) {
  if (body.size() <= most_text_bytes) return Need(ParseJsonText(body, "the body"));
  size_t bytes = 0;
  ForEachOutsideJsonStrings(body, [&](size_t /*offset*/) { return ++bytes <= most_text_bytes; });
  if (count_text && bytes <= most_text_bytes) {
    OrderedJson json = Need(ParseJsonText(body, "the body"));
    if (bytes + count_text(json) <= most_text_bytes) return json;
  }
  throw ApiError{413, Cat("the body is larger than ", most_text_bytes >> 20, " MiB without its media; send less")};
}

}  // namespace

void BodyReader::Read(Request& request, absl::FunctionRef<void(const Field&)> read, const TextCounter& count_text) {
  Semaphore& readers = count_text && MentionsMedia(request.body) ? media_readers_
                       : request.body.size() <= kSmallBodyBytes  ? small_readers_
                                                                 : large_readers_;
  readers.Acquire();
  const size_t bytes = BytesToRead(request.body);
  const absl::Cleanup release = [&] {
    reading_bytes_ -= bytes;
    readers.Release();
  };
  // The JSON library's destructor allocates, and aborts if it cannot. This probe throws first, and touches no page.
  ::operator delete(::operator new(reading_bytes_ += bytes));
  const OrderedJson json = ParseBody(std::exchange(request.body, {}), request.most_text_bytes, count_text);
  const Field body(json);
  body.Object();
  read(body);
}

}  // namespace gemcut::service

// What generation needs of a model: one sequence of tokens that grows, and can be cut back.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "runtime/artifact/step_constants.h"
#include "runtime/executor/logits_row.h"
#include "runtime/platform/status.h"

namespace gemcut {

namespace schema {
struct Target;
}  // namespace schema

// Where a model runs.
struct Placement {
  const schema::Target* target = nullptr;
  std::string device = "cpu";  // As --device names it.
  std::string gpu;             // Its name and driver. Empty for none.
};

enum class Entry { kPrefill, kDecode };

// Takes the logits that follow tokens[index] of an Extend call. It may change them, and must not keep them.
using LogitsSink = std::function<absl::Status(int64_t index, LogitsRow logits)>;

struct ExtendOptions {
  Entry entry = Entry::kPrefill;
  int64_t wanted = 1;  // How many of the last tokens' logits go to `sink`, in order.
  LogitsSink sink;
  std::function<void(int64_t done)> progress;  // Optional: called after each chunk with the tokens done.
};

// Not thread-safe.
class Model {
 public:
  virtual ~Model() = default;

  virtual int64_t vocab_size() const = 0;
  virtual int64_t context_size() const = 0;

  // The tokens whose keys and values are cached.
  virtual std::span<const int32_t> tokens() const = 0;

  // Appends `tokens`, in chunks. Refuses ids outside the vocabulary and a total past the context before any work.
  // Logits that are not finite are an error. After an error or Ctrl-C, tokens() ends at a whole chunk.
  virtual absl::Status Extend(std::span<const int32_t> tokens, const ExtendOptions& options) = 0;

  // Keeps what a later Rewind to the present length needs, in place of the previous mark. It also covers a Rewind to
  // one token less, so that the last token of a prompt can be run again to regenerate its reply.
  virtual void Mark() = 0;

  // Cuts tokens() to at most `length`. Sliding layers forget old keys, so past kShortRewind it may have to go back
  // to the mark or to 0.
  virtual void Rewind(int64_t length) = 0;

  // The assistant's logits for what follows tokens() and then `ahead`, with minus infinity for a token that it did not
  // score. They are the caller's to change until the next call. None without an assistant, or if the logits after
  // tokens() were not wanted. It takes a step for each of `ahead`, or just one where that adds a token to the last
  // call's.
  virtual absl::StatusOr<std::span<float>> Draft(std::span<const int32_t> /*ahead*/) { return std::span<float>(); }
};

}  // namespace gemcut

#include "runtime/service/sampling_fields.h"

#include <random>

#include "absl/strings/numbers.h"

namespace gemcut::service {
namespace {

constexpr int64_t kMostCount = int64_t{1} << 53;  // Past this, JSON's numbers are not exact.
constexpr size_t kMostStops = 64, kMostStopBytes = 1024, kMostStopIds = 1024;

// llama-server's clients write -1 for a random one.
uint64_t ReadSeed(const Field& seed) {
  if (!seed || (!seed.json().is_number_unsigned() && seed.json() == -1)) return std::random_device()();
  return seed.json().is_number_integer() ? seed.json().get<uint64_t>() : seed.Integer(-kMostCount, kMostCount);
}

int64_t ReadTokenLimit(const Field& body, int64_t otherwise) {
  for (const char* name : {"max_completion_tokens", "max_tokens", "n_predict", "max_new_tokens"}) {
    if (const Field limit = body[name]) return limit.json() == -1 ? kUnlimited : limit.Integer(0, kMostCount);
  }
  return otherwise;
}

std::vector<std::string> ReadStops(const Field& field) {
  std::vector<std::string> stops;
  for (const Field& stop : field.json().is_string() ? std::vector{field} : field.List(0, kMostStops)) {
    if (stop.Text().size() > kMostStopBytes) stop.Refuse("has more than ", kMostStopBytes, " bytes; shorten it");
    stops.push_back(stop.Text());
  }
  return stops;
}

// OpenAI's {"id": bias}, or llama-server's [[id, bias]], in which false bans the token.
void ReadBiases(const Field& field, int64_t vocab_size, SamplingOptions& sampling) {
  const auto add = [&](int64_t id, const Field& bias) {
    if (bias.json() == false) sampling.suppressed_ids.push_back(static_cast<int32_t>(id));
    if (bias.json() != false) sampling.biases[static_cast<int32_t>(id)] = bias.Number(-100, 100, 0);
  };
  if (field.json().is_array()) {
    for (const Field& item : field.List(0, kMostJsonMembers)) {
      const std::vector<Field> pair = item.List(2, 2);
      add(pair[0].Integer(0, vocab_size - 1), pair[1]);
    }
    return;
  }
  for (const auto& [key, bias] : field.Object().items()) {
    int64_t id = 0;
    if (!absl::SimpleAtoi(key, &id) || id < 0 || id >= vocab_size) {
      field.Refuse("has the key ", Quoted(key), "; use token ids from 0 to ", vocab_size - 1);
    }
    add(id, field[key]);
  }
}

// vLLM's and transformers' covers the whole text, where llama-server's `repeat_penalty` has a window.
void ReadRepetitionPenalty(const Field& body, SamplingOptions& sampling) {
  const Field field = body["repetition_penalty"];
  const float penalty = field.Number(0.01, 100, 1), windowed = body["repeat_penalty"].Number(0.01, 100, 1);
  if (!field || (penalty == 1 && windowed != 1)) return;
  if (windowed != 1 && windowed != penalty) field.Refuse("differs from repeat_penalty; give one of them");
  sampling.repeat_penalty = penalty;
  if (windowed == 1 || !body["repeat_last_n"]) sampling.repeat_window = -1;
}

void ReadEnd(const Field& body, int64_t vocab_size, CompletionOptions& options) {
  options.min_tokens = body["min_tokens"].Integer(0, kMostCount, 0);
  if (options.min_tokens > options.max_tokens) {
    body["min_tokens"].Refuse("is above the reply's limit of ", options.max_tokens, "; lower it, or raise max_tokens");
  }
  if (const Field stop = body["stop"]) options.stop_strings = ReadStops(stop);
  options.keeps_stop = body["include_stop_str_in_output"].Flag(false);
  std::vector<int32_t> stop_ids;
  if (const Field ids = body["stop_token_ids"]) {
    if (ids.json().size() > kMostStopIds) ids.Refuse("has more than ", kMostStopIds, " ids; give fewer");
    stop_ids = ids.TokenIds(vocab_size);
  }
  if (body["ignore_eos"].Flag(false)) {
    for (const int32_t id : std::exchange(options.stop_ids, {})) {
      if (std::ranges::count(stop_ids, id) == 0) options.sampling.suppressed_ids.push_back(id);
    }
  }
  options.stop_ids.insert(options.stop_ids.end(), stop_ids.begin(), stop_ids.end());
}

}  // namespace

CompletionOptions ReadSampling(const Field& body, const TextModel& model, int64_t default_tokens) {
  CompletionOptions options = model.defaults;
  SamplingOptions& sampling = options.sampling;
  const auto read = [&](const char* name, double least, double most, float& setting) {
    setting = body[name].Number(least, most, setting);
  };
  read("temperature", 0, 100, sampling.temperature);
  read("top_p", 0, 1, sampling.top_p);
  read("min_p", 0, 1, sampling.min_p);
  read("presence_penalty", -100, 100, sampling.presence_penalty);
  read("frequency_penalty", -100, 100, sampling.frequency_penalty);
  read("repeat_penalty", 0.01, 100, sampling.repeat_penalty);
  sampling.top_k = static_cast<int32_t>(std::max<int64_t>(0, body["top_k"].Integer(-1, INT32_MAX, sampling.top_k)));
  sampling.repeat_window = body["repeat_last_n"].Integer(-1, INT32_MAX, sampling.repeat_window);
  ReadRepetitionPenalty(body, sampling);
  if (body["do_sample"].Flag(false) && !body["temperature"] && sampling.temperature == 0) sampling.temperature = 1;
  if (!body["do_sample"].Flag(true)) sampling.temperature = 0;
  sampling.seed = ReadSeed(body["seed"]);
  if (const Field biases = body["logit_bias"]) ReadBiases(biases, model.vocab_size, sampling);
  options.max_tokens = ReadTokenLimit(body, default_tokens);
  ReadEnd(body, model.vocab_size, options);
  return options;
}

}  // namespace gemcut::service

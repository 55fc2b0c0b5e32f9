// The options of each verb. main.cc fills them from the command line, and each verb has its own file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/artifact/step_constants.h"
#include "runtime/platform/status.h"

namespace gemcut::cli {

struct NamedAdapter {
  std::string name, source;
};

// A MODEL argument, and how to compile it. A flag that was not given is empty; the compiler checks the others.
struct ModelOptions {
  std::string name;
  std::string device, cpu, profile, quantize, kv, dump_ir;
  std::string size, calibrate;
  std::string draft;   // An assistant to compile with it. For `run`, it may be any MODEL.
  std::string mmproj;  // A GGUF file with the towers. Empty for the one beside the model, if any.
  std::string tower;   // The one to dump, inspect, profile or verify: "vision" or "audio". Empty for the text model.
  std::string lora;    // An adapter for every row.
  std::vector<NamedAdapter> named_adapters;  // Those that a request may choose.
  int64_t lora_rank = 0;
  bool stores_lora = false;  // No flag: whether the verb compiles `lora` into the artifact.
  std::string gpu_memory;
  std::string dump_layers;
  std::string compile_from, compile_to;  // The second is a flag of `compile`; `inspect` sets it itself.
  std::string defaults_file;             // No flag: only `compile` sets it.
  std::optional<int64_t> gpu_layers;
  std::optional<int64_t> gpu_expert_layers;  // No flag: only PlanDevices sets it.
  bool without_dense = false;
  bool text_only = false;
  bool random_weights = false;
  bool no_tuning = false;
};

// A value of 0 selects the machine's or the model's default.
struct EngineFlags {
  int threads = 0;
  int64_t context_size = 0;
  int64_t chunk = kDefaultChunk;
  bool serves_agents = false;  // No flag: a GPU that takes only some layers then leaves room for their long prompts.
};

// Each one given overrides the model's.
struct SamplingFlags {
  std::optional<float> temperature, top_p, min_p, repeat_penalty, presence_penalty, frequency_penalty;
  std::optional<int32_t> top_k;
  std::optional<int64_t> repeat_window, max_tokens;
  std::optional<uint64_t> seed;
  std::vector<std::string> stop_strings;

  bool operator==(const SamplingFlags&) const = default;
};

// The files of --image and --audio, in the order of the command line.
struct MediaFile {
  bool is_audio;
  std::string path;
};

struct CompileOptions {
  ModelOptions model;
  EngineFlags engine;  // What a GPU must have room for.
  std::string output;  // Empty for the cache.
  // These three are stored in the artifact.
  std::string system, chat_template;
  SamplingFlags sampling;
};
absl::Status Compile(const CompileOptions& options);

struct RunOptions {
  ModelOptions model;
  EngineFlags engine;
  SamplingFlags sampling;
  std::optional<std::string> prompt;
  std::vector<std::string> files;
  std::vector<MediaFile> media;
  std::optional<std::string> system;
  std::string chat_template;  // A file.
  std::optional<bool> think;
  std::optional<std::string> json_schema;  // JSON, or a file's name.
  bool no_speculation = false;
  bool raw = false;
  bool stats = false;
};
absl::Status Run(const RunOptions& options);

// How a model answers many requests at once.
struct ServiceFlags {
  EngineFlags engine;
  SamplingFlags sampling;
  int parallel = 16;
  std::string kv_memory, memory, cache_dir, cache_size;
  std::string chat_template;  // A file.
  bool no_prefix_cache = false, no_speculation = false;
};

struct ServeOptions {
  ModelOptions model;
  std::vector<std::string> other_models;
  ServiceFlags service;
  std::string host = "127.0.0.1";
  int port = 8080;
  std::string alias;
  std::vector<std::string> api_keys, origins, hosts;
  int queue = 256, idle_seconds = 60;
  bool no_request_log = false;
};
absl::Status Serve(const ServeOptions& options);

struct BatchOptions {
  ModelOptions model;
  ServiceFlags service;
  std::string input, output;
};
absl::Status RunBatch(const BatchOptions& options);

struct PullOptions {
  std::vector<std::string> names;
};
absl::Status Pull(const PullOptions& options);

struct ListOptions {
  bool json = false;
};
absl::Status List(const ListOptions& options);

struct RemoveOptions {
  std::vector<std::string> names;
};
absl::Status Remove(const RemoveOptions& options);

struct EmbedOptions {
  ModelOptions model;
  EngineFlags engine;
  std::vector<std::string> texts, ids;
  std::optional<std::string> file, prompt, prompt_name, output;
  std::optional<int64_t> dimensions;
  bool truncate = false;
  bool special = false;
};
absl::Status Embed(const EmbedOptions& options);

struct RerankOptions {
  ModelOptions model;
  EngineFlags engine;
  std::optional<std::string> query, file;
  std::vector<std::string> documents;
  std::optional<int64_t> top;
  bool truncate = false;
};
absl::Status Rerank(const RerankOptions& options);

struct TokenizeOptions {
  ModelOptions model;
  std::optional<std::string> text;
  std::string file = "-";
  std::vector<MediaFile> media;
  bool no_bos = false;
  bool special = false;
};
absl::Status Tokenize(const TokenizeOptions& options);

struct LogitsOptions {
  ModelOptions model;
  EngineFlags engine;
  std::optional<std::string> ids, text;
  std::vector<MediaFile> media;
  bool no_bos = false;
  std::optional<int64_t> last;
  std::string output;
  std::string entry = "prefill";
  std::optional<int64_t> prefill;
  int64_t guesses = 0;
};
absl::Status Logits(const LogitsOptions& options);

// How many top-k logits a GPU returns in a timed step. It matches Gemma's default top-k.
inline constexpr int32_t kBenchTopK = 64;

struct BenchOptions {
  ModelOptions model;
  std::vector<int> prompt_tokens = {512};
  std::vector<int> generated_tokens = {128};
  std::vector<int> depths = {0};
  std::vector<int> threads = {0};
  std::vector<int> sequences = {1};
  int64_t chunk = kDefaultChunk;
  int repeats = 5;
  bool no_warmup = false;
  std::string format = "md";
};
absl::Status Bench(const BenchOptions& options);

struct PerplexityOptions {
  ModelOptions model;
  EngineFlags engine = {.context_size = 512};
  std::string file;
  std::string against;
  std::optional<int64_t> windows;
};
absl::Status Perplexity(const PerplexityOptions& options);

struct PromptFlags {
  std::optional<std::string> text, ids;
};

struct InspectOptions {
  ModelOptions model;
  bool activations = false;
  PromptFlags prompt;  // Either implies `activations`.
  bool check = false;
  bool json = false, tensors = false, dispatches = false, fusions = false;
  int64_t context_size = 0;
  std::string html;
  std::string timings, errors;  // Reports to lay over the page's graph.
};
absl::Status Inspect(const InspectOptions& options);

struct VerifyOptions {
  ModelOptions model;
  EngineFlags engine;
  std::string source;  // The checkpoint, if the model is an artifact.
  bool unedited = false;
  PromptFlags prompt;
  std::optional<int64_t> decoded;
  int64_t from_position = 0;
  std::string save, against;
  std::vector<std::string> patterns;
  double tolerance = 0.02;
  bool json = false;
};
absl::Status Verify(const VerifyOptions& options);

struct DiffOptions {
  std::string first, second;
  std::string source;  // The checkpoint, if either is a dump.
  std::string device;
  PromptFlags prompt;
  double tolerance = 2e-4;
  bool no_values = false, json = false;
};
absl::Status Diff(const DiffOptions& options);

struct ProfileOptions {
  ModelOptions model;
  EngineFlags engine;
  std::optional<int64_t> prompt_tokens, generated_tokens;
  int64_t depth = 0;
  std::string trace;
  bool json = false, dispatches = false, no_warmup = false, no_ceilings = false;
};
absl::Status Profile(const ProfileOptions& options);

struct TuneOptions {
  ModelOptions model;
  EngineFlags engine;
  std::optional<int> most_seconds;
};
absl::Status Tune(const TuneOptions& options);

struct DevicesOptions {
  bool self_test = false;
};
absl::Status Devices(const DevicesOptions& options);

struct CacheOptions {
  enum class Action { kList, kRemove, kLimit };
  Action action = Action::kList;
  std::vector<std::string> names;
  bool all = false;
  std::optional<std::string> limit;
};
absl::Status Cache(const CacheOptions& options);

}  // namespace gemcut::cli

// The gemcut program's command line. Only this file and completions.h include CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <new>

#include "absl/strings/ascii.h"
#include "runtime/artifact/adapter.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/program.h"
#include "tools/gemcut/completions.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/media_files.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"
#include "tools/terminal/arguments.h"

namespace gemcut::cli {
namespace {

constexpr int kMostTokens = 1 << 30;

using Action = std::function<absl::Status()>;

CLI::Validator Between(int64_t least, int64_t most) { return CLI::Range(least, most).description(""); }

std::string InLowerCase(const std::string& text) { return CLI::detail::to_lower(text); }

std::string NotEmpty(const std::string& text) { return text.empty() ? "it is empty" : ""; }

std::string ForCompiler(const std::string& path) {
  const absl::StatusOr<std::string> file = FileForCompiler(path);
  return file.ok() ? *file : throw CLI::ValidationError(std::string(file.status().message()));
}

// Tells an empty text from none. CLI11 would leave the optional unset for both.
CLI::Option* AddText(CLI::App& verb, const char* name, std::optional<std::string>& text, const char* help) {
  return verb.add_option_function<std::string>(name, [&text](const std::string& given) { text = given; }, help);
}

void AddModel(CLI::App& verb, ModelOptions& o) {
  verb.add_option("MODEL", o.name,
                  "A .gemcut or GGUF file, a Hugging Face folder, a short name such as gemma3:4b, "
                  "owner/repo[@revision][:quant] or its URL")
      ->required();
  const auto flag = [&](const char* name, std::string& value, const char* type, const char* help) {
    return verb.add_option(name, value, help)->type_name(type)->group("Compiling");
  };
  verb.add_option("--device", o.device,
                  "cpu, vulkan, vulkan:N, metal, or a list (default: the best GPU that it fits, or the CPU)")
      ->type_name("NAME,...")
      ->transform(InLowerCase)
      ->group("Devices");
  verb.add_option("--gpu-layers", o.gpu_layers, "Put this many layers on the GPU, and the rest on the CPU")
      ->check(Between(0, kMostTokens))
      ->group("Devices");
  verb.add_option("--gpu-memory", o.gpu_memory, "Take the GPU to have this much free, such as 6GB")
      ->type_name("SIZE")
      ->group("Devices");
  verb.add_flag("--no-tuning", o.no_tuning, "Run a GPU's default schedules, whatever has been tuned")->group("Devices");
  flag("--cpu", o.cpu, "NAME,...",
       "Instruction sets: native (the default; all, for a list of devices), avx512, avx512bw, avxvnni, avx2, "
       "neon-i8mm, neon, apple-m2, apple-m1, portable")
      ->transform(InLowerCase);
  flag("--profile", o.profile, "NAME|FILE", "default, precise, qat-prefill, or a JSON file")->transform(ForCompiler);
  flag("--quantize", o.quantize, "BITS|TYPE",
       "Quantize float weights: calibrated, to 2.5 to 8 bits each, or at once, to q4_0, q4_k_m, q5_k_m, q6_k or q8_0")
      ->check(NotEmpty)
      ->transform(InLowerCase);
  flag("--size", o.size, "SIZE", "Quantize, calibrated, so that the artifact takes at most this much, such as 3GB")
      ->check(NotEmpty);
  flag("--calibrate", o.calibrate, "FILE", "Calibrate on this text (default: the model writes its own)")
      ->check(NotEmpty)
      ->transform(ForCompiler);
  flag("--kv", o.kv, "TYPE", "The KV cache's type: f32, f16, int8 or fp8")->transform(InLowerCase);
  CLI::Option* mmproj = flag("--mmproj", o.mmproj, "FILE",
                             "A GGUF file with the towers for images and audio (default: the one beside it)")
                            ->check(NotEmpty);
  verb.add_flag("--text-only", o.text_only, "Leave out the towers for images and audio")
      ->excludes(mmproj)
      ->group("Compiling");
  verb.add_option("--lora", o.lora, "Apply a LoRA adapter: a PEFT folder or repository, or a GGUF file")
      ->type_name("ADAPTER")
      ->check(NotEmpty);
  verb.add_option("--lora-rank", o.lora_rank, "Leave room for any adapter of up to this rank")
      ->check(Between(1, kMostAdapterRank))
      ->group("Compiling");
  verb.add_flag("--without-dense", o.without_dense, "Accept an EmbeddingGemma that lacks its Dense modules")
      ->group("Compiling");
  verb.add_flag("--random-weights", o.random_weights,
                "Generate the weights at load, to measure speed; needs only a config or a GGUF header")
      ->group("");
  flag("--dump-ir", o.dump_ir, "DIR", "Compile, and write the IR after each stage");
  flag("--layers", o.dump_layers, "N,A-B", "Dump only these layers of the graph");
}

// The flag is hidden by default: verbs that give a model's results accept it only to explain why they refuse it.
void ShowRandomWeights(CLI::App& verb) { verb.get_option("--random-weights")->group("Compiling"); }

CLI::Option* AddDraft(CLI::App& verb, ModelOptions& o,
                      const char* help = "Compile this Gemma 4 assistant with the model") {
  return verb.add_option("--draft", o.draft, help)->type_name("MODEL");
}

CLI::Option* AddTower(CLI::App& verb, ModelOptions& o, const char* help) {
  return verb.add_option("--tower", o.tower, help)
      ->type_name("vision|audio")
      ->transform(InLowerCase)
      ->check(CLI::IsMember({"vision", "audio"}).description(""));
}

void AddSpeculation(CLI::App& verb, ModelOptions& model, bool& is_off) {
  CLI::Option* draft =
      AddDraft(verb, model, "Speculative decoding with the model's assistant, or a smaller model of its vocabulary");
  verb.add_flag("--no-speculation", is_off, "Turn off speculative decoding; the reply is the same either way")
      ->excludes(draft);
}

void AddThreadsAndChunk(CLI::App& verb, EngineFlags& o) {
  verb.add_option("-t,--threads", o.threads, "Default: one for each physical performance core")
      ->check(Between(1, kMaxThreads));
  verb.add_option("--chunk", o.chunk, "The most tokens in one step (default: 512)")->check(Between(1, kMostTokens));
}

void AddEngine(CLI::App& verb, EngineFlags& o, const char* context_help, int least_context = 1) {
  verb.add_option("-c,--ctx-size", o.context_size, context_help)->check(Between(least_context, kMostTokens));
  AddThreadsAndChunk(verb, o);
}

// Keeps the order of the command line, across both flags.
void AddMedia(CLI::App& verb, std::vector<MediaFile>& media) {
  const auto flag = [&](const char* name, bool is_audio, const char* help) {
    const auto keep = [&media, is_audio](const std::string& path) { media.push_back({is_audio, path}); };
    verb.add_option_function<std::string>(name, keep, help)->type_name("FILE")->trigger_on_parse();
  };
  flag("--image", /*is_audio=*/false, "Put a JPEG, PNG or WebP file in the prompt; may be repeated");
  flag("--audio", /*is_audio=*/true, "Put a WAV, FLAC, MP3 or Ogg file in the prompt; may be repeated");
}

constexpr const char* kStoredGroup = "Stored in the artifact, as the defaults of run, serve and the library";

enum class SamplingFor { kOneReply, kManyReplies, kStoring };

void AddSampling(CLI::App& verb, SamplingFlags& o, SamplingFor use = SamplingFor::kOneReply) {
  const auto flag = [&](const char* name, auto& value, const char* help) {
    return verb.add_option(name, value, help)
        ->group(use == SamplingFor::kStoring ? kStoredGroup : "Sampling (the model's own settings are the defaults)");
  };
  flag("-n,--max-tokens", o.max_tokens, "The most tokens in a reply; -1 for no limit")
      ->check(Between(1, kMostTokens))
      ->transform([](const std::string& text) { return text == "-1" ? Cat(kMostTokens) : text; });
  flag("--temp,--temperature", o.temperature, "The temperature; 0 takes the likeliest token");
  flag("--top-k", o.top_k, "Keep this many of the likeliest tokens; 0 for all");
  flag("--top-p", o.top_p, "Keep the fewest tokens that hold this share of the probability");
  flag("--min-p", o.min_p, "Keep the tokens at least this likely, relative to the likeliest");
  flag("--repeat-penalty,--repetition-penalty", o.repeat_penalty, "Divide the logits of recent tokens by this");
  flag("--repeat-last-n", o.repeat_window, "How many tokens are recent (default: 64); -1 for all");
  flag("--presence-penalty", o.presence_penalty, "Subtract this from the logits of tokens in the reply");
  flag("--frequency-penalty", o.frequency_penalty, "The same, for each time that a token is there");
  if (use == SamplingFor::kManyReplies) return;
  if (use == SamplingFor::kOneReply) flag("-s,--seed", o.seed, "The same seed gives the same reply (default: random)");
  flag("--stop", o.stop_strings, "End the reply before this text; may be repeated")->allow_extra_args(false);
}

void Describe(CLI::App& verb, CompileOptions& o) {
  o.model.stores_lora = true;
  AddModel(verb, o.model);
  ShowRandomWeights(verb);
  AddDraft(verb, o.model);
  verb.add_option("-o,--output", o.output, "The file to write (default: into the cache, printing its path)");
  verb.add_option("-c,--ctx-size", o.engine.context_size,
                  "Tokens of context to leave room for on a GPU (default: 8192)")
      ->check(Between(1, kMostTokens));
  verb.add_option("--compile-to", o.model.compile_to,
                  "Stop after frontend, a pass, or kernels; the output is then the graph")
      ->type_name("STAGE");
  verb.add_option("--compile-from", o.model.compile_from, "Go on from a graph that was dumped, and maybe edited")
      ->type_name("DUMP")
      ->transform(ForCompiler);
  AddTower(verb, o.model, "Make --dump-ir and --compile-to show this tower, and not the text model")
      ->excludes("--compile-from");
  verb.add_option("--system", o.system, "The system message of a chat that has none")->group(kStoredGroup);
  verb.add_option("--chat-template", o.chat_template, "A Jinja file, or a template's name, in place of the model's")
      ->group(kStoredGroup);
  AddSampling(verb, o.sampling, SamplingFor::kStoring);
}

void Describe(CLI::App& verb, RunOptions& o) {
  AddModel(verb, o.model);
  AddText(verb, "PROMPT", o.prompt, "Follows any files and piped input");
  verb.add_option("-f,--file", o.files, "Put a text file in the prompt; may be repeated")->allow_extra_args(false);
  AddMedia(verb, o.media);
  CLI::Option* raw = verb.add_flag("--raw", o.raw, "Continue the prompt as it is, with no chat template");
  AddText(verb, "--system", o.system, "The system message, in place of any that the artifact stores")->excludes(raw);
  verb.add_option("--chat-template", o.chat_template, "A Jinja file, or a template's name, in place of the model's")
      ->excludes(raw);
  verb.add_option_function<std::string>(
          "--think", [&o](const std::string& value) { o.think = value == "on"; },
          "Whether the model reasons before it answers (default: as its template has it)")
      ->check(CLI::IsMember({"on", "off"}))
      ->excludes(raw);
  AddText(verb, "--json-schema", o.json_schema, "Answer with JSON that satisfies this schema")->type_name("JSON|FILE");
  AddSpeculation(verb, o.model, o.no_speculation);
  verb.add_flag("--stats", o.stats, "Print the speed line even if stderr is no terminal");
  AddEngine(verb, o.engine, "Tokens of context (default: the model's own)");
  AddSampling(verb, o.sampling);
}

// A path may hold an equals sign too.
void KeepAdapter(const std::string& given, ModelOptions& model) {
  const size_t equals = given.find('=');
  if (std::error_code ignored;
      equals == std::string::npos || std::filesystem::exists(given, ignored) || given.find("://") < equals) {
    if (!model.lora.empty())
      throw CLI::ValidationError("only one --lora may have no name; write the others as NAME=ADAPTER");
    model.lora = given;
    return;
  }
  if (equals == 0 || equals + 1 == given.size()) throw CLI::ValidationError("write --lora as NAME=ADAPTER");
  model.named_adapters.push_back({given.substr(0, equals), WithHomeExpanded(given.substr(equals + 1))});
}

void AddService(CLI::App& verb, ModelOptions& model, ServiceFlags& o) {
  verb.remove_option(verb.get_option("--lora"));
  verb.add_option_function<std::string>(
          "--lora", [&model](const std::string& given) { KeepAdapter(given, model); },
          "A LoRA adapter that requests choose by giving NAME as their model, or else one for all; may be repeated")
      ->type_name("[NAME=]ADAPTER")
      ->check(NotEmpty)
      ->trigger_on_parse();
  verb.add_option("--parallel", o.parallel, "The most replies written at once (default: 16)")->check(Between(1, 256));
  verb.add_option("--kv-memory", o.kv_memory,
                  "For all keys and values, cached ones too (default: up to a quarter of the memory)")
      ->type_name("SIZE");
  CLI::Option* no_cache = verb.add_flag("--no-prefix-cache", o.no_prefix_cache,
                                        "Compute every prompt anew; on the CPU, the reply is the same");
  CLI::Option* folder =
      verb.add_option("--cache-dir", o.cache_dir, "Keep the prefix cache there too, so that it survives a restart")
          ->type_name("DIR")
          ->check(NotEmpty)
          ->excludes(no_cache);
  verb.add_option("--cache-size", o.cache_size, "The most to keep there (default: 10GB)")
      ->type_name("SIZE")
      ->needs(folder);
  verb.add_option("--chat-template", o.chat_template, "A Jinja file, or a template's name, in place of the model's");
  AddSpeculation(verb, model, o.no_speculation);
  AddEngine(verb, o.engine, "Tokens of context for each request (default: the model's own, if it fits)");
  AddSampling(verb, o.sampling, SamplingFor::kManyReplies);
}

void Describe(CLI::App& verb, ServeOptions& o) {
  AddModel(verb, o.model);
  verb.get_option("MODEL")->required(false)->check(NotEmpty);
  verb.add_option("OTHERS", o.other_models,
                  "More models, which requests choose by name. With no model, all that `gemcut list` shows");
  verb.add_option("--memory", o.service.memory,
                  "For all the models that are loaded at once (default: three quarters of the memory)")
      ->type_name("SIZE");
  verb.add_option("--host", o.host, "The address to listen on (default: 127.0.0.1, this machine alone)");
  verb.add_option("--port", o.port, "Default: 8080; 0 takes any that is free")->check(Between(0, 65535));
  verb.add_option("-a,--alias", o.alias, "The first model's name in answers")->type_name("NAME")->needs("MODEL");
  verb.add_option("--api-key", o.api_keys, "Ask clients for this key (or set GEMCUT_API_KEY); may be repeated")
      ->type_name("KEY")
      ->allow_extra_args(false);
  verb.add_option("--allow-origin", o.origins, "Let web pages from there use it, or '*' for all; may be repeated")
      ->type_name("ORIGIN")
      ->allow_extra_args(false);
  verb.add_option("--allow-host", o.hosts,
                  "Answer requests for this name too, as from a proxy, or '*' for all; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  verb.add_flag("--no-request-log", o.no_request_log, "Print no line for each request");
  verb.add_option("--queue", o.queue, "The most that wait for a turn (default: 256)")->check(Between(0, 512));
  verb.add_option("--idle-timeout", o.idle_seconds,
                  "Drop a client that neither sends nor reads for this long (default: 60)")
      ->type_name("SECONDS")
      ->check(Between(1, 86'400));
  AddService(verb, o.model, o.service);
}

void Describe(CLI::App& verb, BatchOptions& o) {
  AddModel(verb, o.model);
  verb.add_option("FILE", o.input, "Requests in OpenAI's batch format, one on each line")->required();
  verb.add_option("-o,--output", o.output,
                  "The file of results; a run that was stopped goes on from it (default: stdout)");
  AddService(verb, o.model, o.service);
}

// Takes any number of arguments. CLI11's own lists end at "--", and its callbacks get a "%%" after a lone "{}".
CLI::Option* AddTexts(CLI::App& verb, std::vector<std::string>& texts, const char* help) {
  const auto keep = [&texts](const std::string& text) { texts.push_back(text); };
  constexpr int kUnlimited = CLI::detail::expected_max_vector_size;
  return verb.add_option("TEXT", CLI::callback_t(), help)
      ->each(keep)
      ->expected(kUnlimited, kUnlimited)
      ->take_all()
      ->option_text("...");
}

void Describe(CLI::App& verb, EmbedOptions& o) {
  AddModel(verb, o.model);
  CLI::Option* texts = AddTexts(verb, o.texts, "Default: each line of --file, or of the piped input");
  CLI::Option* file = verb.add_option("-f,--file", o.file, "A file with one text on each line")->excludes(texts);
  CLI::Option* ids = verb.add_option("--ids", o.ids, "One text as token ids, separated by commas; may be repeated")
                         ->allow_extra_args(false)
                         ->excludes(texts, file);
  verb.add_option("-o,--output", o.output, "A .npy file to write: f32 [texts, size] (default: JSON lines on stdout)");
  CLI::Option* prompt = AddText(verb, "--prompt", o.prompt, "Put this before each text");
  prompt->excludes(ids);
  verb.add_option("--prompt-name", o.prompt_name, "Put the model's prompt of this name before each text")
      ->excludes(ids, prompt);
  verb.add_option("--dimensions", o.dimensions, "Keep the first N of each vector")->check(Between(1, kMostTokens));
  verb.add_flag("--truncate", o.truncate, "Cut a text that is too long, in place of refusing it");
  verb.add_flag("--special", o.special, "Read the names of control tokens as those tokens")->excludes(ids);
  AddEngine(verb, o.engine, "The most tokens in a text (default: the model's own limit)");
}

void Describe(CLI::App& verb, RerankOptions& o) {
  AddModel(verb, o.model);
  AddText(verb, "QUERY", o.query, "What the documents should answer")->required();
  CLI::Option* documents =
      AddTexts(verb, o.documents, "The documents (default: each line of --file, or of the piped input)");
  verb.add_option("-f,--file", o.file, "A file with one document on each line")->excludes(documents);
  verb.add_option("--top", o.top, "Print only the best N")->check(Between(1, kMostTokens));
  verb.add_flag("--truncate", o.truncate, "Cut a pair that is too long, in place of refusing it");
  AddEngine(verb, o.engine, "The most tokens in the query and a document (default: the model's own limit)");
}

void Describe(CLI::App& verb, TokenizeOptions& o) {
  AddModel(verb, o.model);
  CLI::Option* text = AddText(verb, "TEXT", o.text, "Default: --file, or the piped input");
  verb.add_option("-f,--file", o.file, "A text file")->excludes(text);
  AddMedia(verb, o.media);
  verb.add_flag("--no-bos", o.no_bos, "Do not start with the BOS token");
  verb.add_flag("--special", o.special, "Read the names of control tokens as those tokens");
}

void Describe(CLI::App& verb, LogitsOptions& o) {
  AddModel(verb, o.model);
  CLI::Option* ids = AddText(verb, "--ids", o.ids, "Token ids, separated by commas or spaces");
  CLI::Option* text =
      AddText(verb, "--text", o.text, "In place of ids: text with control tokens, and a marker for each medium")
          ->excludes(ids);
  AddMedia(verb, o.media);
  verb.add_flag("--no-bos", o.no_bos, "Do not start the text with the BOS token")->needs(text);
  verb.add_option("--last", o.last, "Write only the last N positions")->check(Between(1, kMostTokens));
  verb.add_option("-o,--output", o.output, "The .npy file to write: f32 [tokens, vocabulary]")->required();
  CLI::Option* entry = verb.add_option("--entry", o.entry, "decode takes one id at a time (default: prefill)")
                           ->check(CLI::IsMember({"prefill", "decode"}));
  verb.add_option("--prefill", o.prefill, "Prefill this many ids, and decode the rest")
      ->check(Between(0, kMostTokens))
      ->excludes(entry);
  AddDraft(verb, o.model);
  verb.add_option("--guesses", o.guesses, "Give the last N ids to the model's assistant, as one draft")
      ->check(Between(1, kMostTokens));
  AddEngine(verb, o.engine, "Tokens of context (default: the model's own)");
}

void Describe(CLI::App& verb, BenchOptions& o) {
  AddModel(verb, o.model);
  ShowRandomWeights(verb);
  const auto list = [&](const char* name, std::vector<int>& values, int most, const char* help, int least = 0) {
    verb.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->check(Between(least, most));
  };
  list("-p,--n-prompt", o.prompt_tokens, kMostTokens, "Tokens to prefill (default: 512); 0 skips the test");
  list("-n,--n-gen", o.generated_tokens, kMostTokens, "Tokens to decode (default: 128); 0 skips the test");
  list("-d,--n-depth", o.depths, kMostTokens, "Tokens already in the context (default: 0)");
  list("-t,--threads", o.threads, kMaxThreads, "Default: one for each physical performance core");
  list("--sequences", o.sequences, 256, "Sequences that decode together (default: 1)", /*least=*/1);
  verb.add_option("--chunk", o.chunk, "The most tokens in one step (default: 512)")->check(Between(1, kMostTokens));
  verb.add_flag("--no-warmup", o.no_warmup, "Skip the untimed run before each test");
  verb.add_option("-r,--repetitions", o.repeats, "Times to run each test (default: 5)")->check(Between(1, 1'000'000));
  verb.add_option("-o,--output", o.format, "The format (default: md)")->check(CLI::IsMember({"md", "json"}));
  verb.footer("-p, -n, -d, -t and --sequences take lists, such as -d 0,4096.");
}

void Describe(CLI::App& verb, PerplexityOptions& o) {
  AddModel(verb, o.model);
  verb.add_option("-f,--file", o.file, "The text to score")->required();
  verb.add_option("--against", o.against, "A baseline to compare with; the compile flags do not apply to it");
  verb.add_option("--chunks", o.windows, "Score only this many windows")->check(Between(1, kMostTokens));
  AddEngine(verb, o.engine, "Tokens in a window (default: 512)", /*least_context=*/3);
}

CLI::Option* AddPrompt(CLI::App& verb, const char* name, PromptFlags& o, const char* help) {
  CLI::Option* text = AddText(verb, name, o.text, help);
  verb.add_option("--ids", o.ids, "The prompt as token ids, separated by commas or spaces")->excludes(text);
  return text;
}

void Describe(CLI::App& verb, InspectOptions& o) {
  o.model.stores_lora = true;
  AddModel(verb, o.model);
  ShowRandomWeights(verb);
  AddDraft(verb, o.model);
  AddTower(verb, o.model, "Describe this tower, and not the text model");
  verb.add_flag("--check", o.check, "Read all the compiled weights and check their checksum");
  verb.add_option("-c,--ctx-size", o.context_size, "The context to give the memory for (default: the model's own)")
      ->check(Between(1, kMostTokens));
  verb.add_flag("--tensors", o.tensors, "List the tensors and their encodings");
  verb.add_flag("--dispatches", o.dispatches, "List each entry point's dispatches");
  verb.add_flag("--fusions", o.fusions, "List what fused, and why other candidates did not");
  CLI::Option* json = verb.add_flag("--json", o.json, "Print JSON, with every tensor, buffer and dispatch");
  CLI::Option* html = verb.add_option("--html", o.html, "Write a page with the graph, passes, code and memory plan")
                          ->type_name("FILE")
                          ->excludes(json);
  verb.add_option("--timings", o.timings, "Lay the JSON of `gemcut profile` over the page's graph")
      ->type_name("FILE")
      ->needs(html);
  verb.add_option("--errors", o.errors, "The same for that of `gemcut verify`")->type_name("FILE")->needs(html);
  verb.add_flag("--activations", o.activations, "Also show on the page what the model does with a sample prompt")
      ->needs(html);
  AddPrompt(verb, "--prompt", o.prompt, "The same, for this text of up to 64 tokens, taken as it is")->needs(html);
  verb.get_option("--ids")->needs(html);
  verb.add_option("--compile-from", o.model.compile_from,
                  "Make the page of this dump, and not of the checkpoint's graph")
      ->type_name("DUMP")
      ->transform(ForCompiler)
      ->needs(html)
      ->excludes("--tower");
}

void Describe(CLI::App& verb, DiffOptions& o) {
  verb.add_option("A", o.first, "A .gemcut file, a .mlir dump or a checkpoint")
      ->required()
      ->transform(WithHomeExpanded);
  verb.add_option("B", o.second, "Another")->required()->transform(WithHomeExpanded);
  AddPrompt(verb, "PROMPT", o.prompt, "Taken as it is (default: 16 tokens of a sentence)");
  verb.add_option("--source", o.source, "The checkpoint that has a dump's weights")->type_name("MODEL");
  verb.add_option("--device", o.device, "Where both run (default: each on its first device)")->transform(InLowerCase);
  verb.add_option("--tolerance", o.tolerance, "The error in a row that still counts as the same (default: 0.0002)")
      ->check(CLI::Range(0.0, 1e9).description(""));
  verb.add_flag("--no-values", o.no_values, "Run neither of them");
  verb.add_flag("--json", o.json, "Print the comparison as JSON");
}

void Describe(CLI::App& verb, VerifyOptions& o) {
  o.model.stores_lora = true;
  AddModel(verb, o.model);
  AddDraft(verb, o.model);
  CLI::Option* prompt = AddPrompt(verb, "PROMPT", o.prompt, "Taken as it is (default: 16 tokens past --from-position)");
  verb.add_option("--source", o.source, "The checkpoint that an artifact was compiled from")->type_name("MODEL");
  verb.add_flag("--unedited", o.unedited, "Check an edited artifact against the checkpoint's own graph")
      ->needs("--source");
  verb.add_option("--decode", o.decoded, "Generate and check this many more tokens (default: 1)")
      ->check(Between(0, kMostTokens));
  verb.add_option("--from-position", o.from_position, "Run earlier tokens on the device alone, unchecked")
      ->check(Between(0, kMostTokens));
  CLI::Option* save =
      verb.add_option("--save", o.save, "Write the reference's tensors there, as .npy files")->type_name("DIR");
  verb.add_option("--tensors", o.patterns, "Save only these, such as 'layer3.*'")
      ->type_name("PATTERN,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(save);
  CLI::Option* against =
      verb.add_option("--against", o.against, "Compare the reference's tensors with those saved there")
          ->type_name("DIR");
  verb.add_option("--tolerance", o.tolerance, "The error that those may have (default: 0.02)")
      ->check(CLI::Range(0.0, 1e9).description(""))
      ->needs(against);
  verb.add_flag("--json", o.json, "Print the report as JSON, with each dispatch's error");
  AddThreadsAndChunk(verb, o.engine);
  AddTower(verb, o.model, "Check this tower on a little noise, and not the text model")
      ->excludes(prompt, against)
      ->excludes("--ids", "--decode", "--from-position");
}

void Describe(CLI::App& verb, ProfileOptions& o) {
  AddModel(verb, o.model);
  ShowRandomWeights(verb);
  verb.add_option("-p,--n-prompt", o.prompt_tokens, "Tokens to prefill (default: 512)")->check(Between(0, kMostTokens));
  verb.add_option("-n,--n-gen", o.generated_tokens, "Tokens to decode (default: 32)")->check(Between(0, kMostTokens));
  verb.add_option("-d,--n-depth", o.depth, "Tokens already in the context for each (default: 0)")
      ->check(Between(0, kMostTokens));
  verb.add_option("--trace", o.trace, "Write a trace for Perfetto")->type_name("FILE");
  verb.add_flag("--dispatches", o.dispatches, "List every dispatch, and not only the slowest");
  verb.add_flag("--json", o.json, "Print all of it as JSON");
  verb.add_flag("--no-warmup", o.no_warmup, "Skip the untimed run before each test");
  verb.add_flag("--no-ceilings", o.no_ceilings, "Do not measure the most that the device can do");
  AddThreadsAndChunk(verb, o.engine);
  AddTower(verb, o.model, "Time this tower on one image or on 10 s of sound, and not the text model")
      ->excludes("-p", "-n", "-d");
}

void Describe(CLI::App& verb, TuneOptions& o) {
  AddModel(verb, o.model);
  ShowRandomWeights(verb);
  verb.remove_option(verb.get_option("--no-tuning"));
  AddDraft(verb, o.model);
  verb.add_option("--time-limit", o.most_seconds, "Stop timing kernels after this long (default: time them all)")
      ->type_name("SECONDS")
      ->check(Between(1, 86'400));
  AddEngine(verb, o.engine, "The most tokens of context to try (default: 4608)");
}

void Describe(CLI::App& verb, DevicesOptions& o) {
  verb.add_flag("--self-test", o.self_test, "Run each kind of kernel on each device, against known results");
}

void Describe(CLI::App& verb, CacheOptions& o) {
  verb.require_subcommand(0, 1);
  verb.add_subcommand("list", "List the compiled models (the default)");
  CLI::App* remove = verb.add_subcommand("remove", "Remove compiled models");
  CLI::Option* names = remove->add_option("NAME", o.names, "A name or a model from the list");
  remove->add_flag("--all", o.all, "Remove them all")->excludes(names);
  remove->callback([&o] { o.action = CacheOptions::Action::kRemove; });
  CLI::App* limit = verb.add_subcommand("limit", "Show or set the size past which the least recently used go");
  limit->add_option("SIZE", o.limit, "Such as 20GB");
  limit->callback([&o] { o.action = CacheOptions::Action::kLimit; });
}

void Describe(CLI::App& verb, PullOptions& o) {
  verb.add_option("MODEL", o.names, "A short name such as gemma3:4b, owner/repo[@revision][:quant] or its URL")
      ->required();
}

void Describe(CLI::App& verb, ListOptions& o) { verb.add_flag("--json", o.json, "Print the list as JSON"); }

void Describe(CLI::App& verb, RemoveOptions& o) {
  verb.add_option("MODEL", o.names, "A name from `gemcut list`")->required();
}

// Makes `chosen` run the verb if the command line names it.
template <typename Options>
void AddVerb(CLI::App& app, const char* name, absl::Status (*verb)(const Options&), const char* help, Action& chosen) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, help);
  Describe(*command, *options);
  command->callback([&chosen, options, verb] { chosen = [options, verb] { return verb(*options); }; });
}

bool IsVerb(const CLI::App& app, const std::string& word) {
  return !app.get_subcommands([&](const CLI::App* verb) { return verb->get_name() == word; }).empty();
}

std::string SeeHelp(const CLI::App& app) {
  const std::string verb = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
  return Cat("see `gemcut ", verb, "--help`");
}

// Names the first word that was left over. CLI11 would list them all, backwards.
absl::Status StrayWordError(const CLI::App& app) {
  std::vector<std::string> words = app.remaining(/*recurse=*/true);
  std::erase(words, "--");
  const std::string word = words.empty() ? "--" : WithoutGuard(words.front());
  if (word.starts_with('-')) return UsageError("there is no flag ", word, "; ", SeeHelp(app));
  if (app.get_subcommands().empty()) return UsageError("there is no verb ", word, "; ", SeeHelp(app));
  for (const CLI::Option* option : app.get_subcommands().front()->get_options()) {
    if (option->get_positional()) std::ranges::copy(option->results(), std::back_inserter(words));
  }
  for (const std::string& path : words) {
    if (const auto flag = MediaFlagFor(path))
      return UsageError(path, " has no flag; put --", *flag, " before each file");
  }
  return UsageError("the argument \"", word, "\" is one too many; put quotes round text with spaces, or ",
                    SeeHelp(app));
}

// llama.cpp has flags such as -ngl and -fa, which CLI11 would read as -n with the value "gl", and -f with "a".
absl::Status CheckShortFlags(const CLI::App& app, std::span<const char* const> words) {
  if (words.size() < 2 || !IsVerb(app, words[1])) return absl::OkStatus();
  const CLI::App* verb = app.get_subcommand(words[1]);
  for (size_t i = 2; i < words.size() && words[i] != std::string_view("--"); ++i) {
    const std::string word = words[i];
    if (!word.starts_with('-')) continue;
    if (const CLI::Option* flag = verb->get_option_no_throw(word)) {
      if (flag->get_items_expected_min() > 0) ++i;  // Its value may look like a flag.
    } else if (word.size() >= 3 && word.size() <= 5 && std::ranges::all_of(word.substr(1), absl::ascii_islower)) {
      return UsageError("there is no flag ", word, ", as a flag with one dash has one letter; see `gemcut ", words[1],
                        " --help`, or migrating.md in the manual for llama.cpp's flags");
    }
  }
  return absl::OkStatus();
}

absl::Status Main(int argc, char** argv) {
  CLI::App app("Compiles language models into fast kernels, and runs them.", "gemcut");
  app.set_version_flag("--version", "gemcut " GEMCUT_VERSION);
  app.require_subcommand(0, 1);
  Action chosen;
  AddVerb(app, "run", Run, "Answer a prompt, or chat if there is none", chosen);
  AddVerb(app, "serve", Serve, "Answer the OpenAI, Anthropic and Ollama APIs over HTTP, with a chat page", chosen);
  AddVerb(app, "batch", RunBatch, "Answer a file of requests, in OpenAI's batch format", chosen);
  AddVerb(app, "pull", Pull, "Download a model, or update it", chosen);
  AddVerb(app, "list", List, "List the models on this machine", chosen);
  AddVerb(app, "rm", Remove, "Remove a downloaded model and its compiled copies", chosen);
  AddVerb(app, "embed", Embed, "Turn texts into vectors with an encoder", chosen);
  AddVerb(app, "rerank", Rerank, "Order documents by their relevance to a query", chosen);
  AddVerb(app, "compile", Compile, "Compile a checkpoint into a .gemcut file", chosen);
  AddVerb(app, "tokenize", Tokenize, "Print the token ids of a text", chosen);
  AddVerb(app, "logits", Logits, "Write the logits at each position of some ids", chosen);
  AddVerb(app, "bench", Bench, "Measure the speed of prefill and decode", chosen);
  AddVerb(app, "perplexity", Perplexity, "Measure how well a model predicts a text", chosen);
  AddVerb(app, "inspect", Inspect, "Summarise a checkpoint or a .gemcut file", chosen);
  AddVerb(app, "verify", Verify, "Run beside the reference interpreter, and name the first op that goes wrong", chosen);
  AddVerb(app, "diff", Diff, "Compare two artifacts or dumps, and name the first value that differs", chosen);
  AddVerb(app, "profile", Profile, "Time each dispatch, kind of op and layer", chosen);
  AddVerb(app, "tune", Tune, "Find the quickest schedule of each kernel on a GPU, and keep it", chosen);
  AddVerb(app, "devices", Devices, "List the CPU and the GPUs, with their memory and features", chosen);
  AddVerb(app, "cache", Cache, "List, remove or limit the models compiled on first use", chosen);
  if (argc > 1 && argv[1] == kCompleteWord) return Print(CompletionsOf(app, {argv + 2, argv + argc}));
  std::vector<const char*> words(argv, argv + argc);
  if (argc > 1 && argv[1] == std::string_view("help")) {
    words.erase(words.begin() + 1);
    if (argc > 2 && *argv[2] != '-' && !IsVerb(app, argv[2])) {
      return UsageError("there is no verb ", argv[2], "; ", SeeHelp(app));
    }
    words.push_back("--help");
  }
  RETURN_IF_ERROR(CheckShortFlags(app, words));
  try {
    ParseVerbatim(app, words);
  } catch (const CLI::ExtrasError&) {
    return StrayWordError(app);
  } catch (const CLI::ParseError& error) {
    RETURN_IF_ERROR(CheckInterrupt());
    if (error.get_exit_code() == 0) return ExitWith(app.exit(error));  // --help and --version.
    return UsageError(error.what(), "; ", SeeHelp(app));
  }
  if (chosen) return chosen();
  std::fputs(app.help().c_str(), stderr);
  return ExitWith(kExitUsage);
}

}  // namespace
}  // namespace gemcut::cli

int main(int argc, char** argv) {
  std::vector<std::string> arguments = gemcut::StartProgram(argc, argv);
  std::vector<char*> words(arguments.size());
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  gemcut::SetFrontEnd(gemcut::FrontEnd::kCommandLine);
  gemcut::CatchInterrupts();
  try {
    return gemcut::cli::Report(gemcut::cli::Main(static_cast<int>(words.size()), words.data()));
  } catch (const std::exception& exception) {
    return gemcut::cli::Report(gemcut::StatusOfException(exception));
  }
}

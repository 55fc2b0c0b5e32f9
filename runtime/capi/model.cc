// The C API: opening a model, and what it can tell without running.
#include "runtime/artifact/checked_files.h"
#include "runtime/artifact/random_weights.h"
#include "runtime/built_in/gpu_choice.h"
#include "runtime/capi/open_model.h"
#include "runtime/executor/memory_needed.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/options.h"
#include "runtime/platform/system.h"
#include "runtime/service/open_service.h"
#include "runtime/tuning/tuner.h"

namespace gemcut::capi {
namespace {

constexpr int32_t kDefaultParallel = 16, kMostParallel = 256, kMostWaiting = 256;

absl::StatusOr<gemcut_options> ReadOptions(const gemcut_options* given) {
  gemcut_options options = {};
  if (given == nullptr) return options;
  RETURN_IF_ERROR((CheckStruct<gemcut_options, 80>(given, "options")));
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->struct_size);
  if (bytes.find_first_not_of('\0', sizeof options) != std::string_view::npos) {
    return Invalid("`options` sets a field that libgemcut " GEMCUT_VERSION " lacks; update the library");
  }
  bytes.copy(reinterpret_cast<char*>(&options), sizeof options);
  if (options.parallel < 0 || options.parallel > kMostParallel) {
    return Invalid(OptionName(Option::kParallel), " is ", options.parallel, "; give 1 to ", kMostParallel);
  }
  if (options.kv_memory < 0) return Invalid(OptionName(Option::kKvMemory), " is negative; give a number of bytes");
  return options;
}

int32_t ParallelOf(const gemcut_options& options) {
  return options.parallel == 0 ? kDefaultParallel : options.parallel;
}

absl::StatusOr<OpenModel> Map(const char* path, const gemcut_options& options) {
  RETURN_IF_ERROR(Given(path, "path"));
  OpenModel model = {.threads = ThreadsOrDefault(options.threads)};
  ASSIGN_OR_RETURN(model.engine.devices.list, ParseDevices(options.device == nullptr ? "" : options.device));
  ASSIGN_OR_RETURN(model.artifact, Artifact::Open(path));
  RETURN_IF_ERROR(CheckWeightsAreReal(*model.artifact));
  model.engine.devices.tune = TuneOnFirstUse;
  model.engine.context_size = options.context_size;
  ASSIGN_OR_RETURN(model.context_size, ContextFor(options.context_size, *model.artifact->manifest().model()));
  if (options.log != nullptr) {
    model.engine.devices.notice = [log = options.log, user = options.user](const std::string& text) {
      log(user, text.c_str());
    };
  }
  model.engine.devices.vet = VetByMeasuring(model.engine.devices.notice);
  return model;
}

absl::StatusOr<std::unique_ptr<service::Service>> StartService(const OpenModel& model, const gemcut_options& options) {
  service::Setup setup = {
      .parallel = ParallelOf(options), .kv_bytes = options.kv_memory, .speculates = options.no_speculation == 0};
  if (options.chat_template != nullptr) setup.chat_source = options.chat_template;
  ASSIGN_OR_RETURN(const EngineOptions engine, model.StartEngine());
  ASSIGN_OR_RETURN(auto loaded, service::LoadForService(model.artifact, *model.tokenizer, engine, setup));
  service::ModelSource source = {{options.name == nullptr ? model.artifact->path().filename().string() : options.name}};
  return std::make_unique<service::Service>(std::make_unique<service::ModelPool>(std::move(source), std::move(loaded)),
                                            INT64_MAX);
}

absl::StatusOr<OpenModel> Open(const char* path, const gemcut_options& options) {
  ASSIGN_OR_RETURN(OpenModel model, Map(path, options));
  RETURN_IF_ERROR(CheckWeightsOnce(*model.artifact, std::bind_front(ReportProgress, "checksum")));
  model.service = Invalid("the model was opened with ", OptionName(Option::kSessionsOnly), "; open it without that");
  if (model.artifact->tokenizer().empty()) {
    model.service =
        Invalid(path, " has no tokenizer, so it cannot read text; ",
                model.artifact->manifest().embedding() == nullptr ? "give its ids to a session"
                                                                  : "compile it from a checkpoint that has one");
    model.tokenizer = model.service.status();
    return model;
  }
  ASSIGN_OR_RETURN(model.tokenizer, Tokenizer::Open(model.artifact->tokenizer()));
  if (options.sessions_only != 0) return model;
  ASSIGN_OR_RETURN(model.service, StartService(model, options));
  model.responses = std::make_unique<service::QueueLimit>(ParallelOf(options) + kMostWaiting);
  model.engine.context_size = model.context_size = (*model.service)->resident()->context_size();
  return model;
}

template <typename Values>
absl::Status WriteAll(const Values& values, std::string_view name, typename Values::value_type* to, size_t capacity,
                      size_t* count) {
  RETURN_IF_ERROR(Given(count, "the count"));
  RETURN_IF_ERROR(Given(to, name, capacity));
  *count = values.size();
  if (values.size() > capacity) return WrongSize(name, capacity, values.size());
  std::ranges::copy(values, to);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EngineOptions> OpenModel::StartEngine() const {
  EngineOptions started = engine;
  ASSIGN_OR_RETURN(started.pool, StartThreads(threads));
  return started;
}

absl::StatusOr<service::Service*> ServiceOf(const gemcut_model* model) {
  RETURN_IF_ERROR(Usable(model, "model"));
  RETURN_IF_ERROR(model->open->service.status());
  return model->open->service->get();
}

extern "C" {

gemcut_error* gemcut_estimate(const char* path, const gemcut_options* options, gemcut_memory* memory) {
  return Guarded(nullptr, [&] {
    RETURN_IF_ERROR((CheckStruct<gemcut_memory, 40>(memory, "memory")));
    ASSIGN_OR_RETURN(const gemcut_options read, ReadOptions(options));
    ASSIGN_OR_RETURN(const OpenModel model, Map(path, read));
    ASSIGN_OR_RETURN(const schema::Target* target, FirstTarget(*model.artifact, model.engine.devices.list));
    const MemoryNeeded needed = MemoryOf(model.artifact->manifest(), *target, model.context_size);
    WriteStruct<gemcut_memory>({0, needed.context_size, needed.weights, needed.kv_cache, needed.step}, memory);
    return absl::OkStatus();
  });
}

gemcut_error* gemcut_open(const char* path, const gemcut_options* options, gemcut_watch* watch, gemcut_model** model) {
  return Guarded(watch, [&] {
    RETURN_IF_ERROR(Given(model, "model"));
    ASSIGN_OR_RETURN(const gemcut_options read, ReadOptions(options));
    ASSIGN_OR_RETURN(OpenModel open, Open(path, read));
    RETURN_IF_ERROR(CheckInterrupt());
    *model = new gemcut_model{std::make_shared<OpenModel>(std::move(open))};
    return absl::OkStatus();
  });
}

void gemcut_close(gemcut_model* model) { Free(model); }

gemcut_error* gemcut_describe(const gemcut_model* model, gemcut_info* info) {
  return Guarded(nullptr, [&] {
    RETURN_IF_ERROR(Usable(model, "model"));
    RETURN_IF_ERROR((CheckStruct<gemcut_info, 32>(info, "info")));
    const schema::Manifest& manifest = model->open->artifact->manifest();
    const int64_t embedding = manifest.embedding() == nullptr ? 0 : manifest.embedding()->size();
    const auto takes = [&](Modality modality) { return FindTower(manifest, modality) != nullptr ? 1 : 0; };
    WriteStruct<gemcut_info>({0, manifest.model()->vocab_size(), model->open->context_size, embedding,
                              takes(Modality::Image), takes(Modality::Audio)},
                             info);
    return absl::OkStatus();
  });
}

gemcut_error* gemcut_tokenize(const gemcut_model* model, const char* text, size_t size, uint32_t flags, int32_t* ids,
                              size_t capacity, size_t* count) {
  return Guarded(nullptr, [&] {
    RETURN_IF_ERROR(Usable(model, "model"));
    RETURN_IF_ERROR(Given(text, "text", size));
    if (flags > (GEMCUT_ADD_SPECIAL | GEMCUT_PARSE_SPECIAL)) return Invalid("`flags` has an unknown bit; leave it out");
    ASSIGN_OR_RETURN(const Tokenizer tokenizer, model->open->tokenizer);
    const EncodeOptions options = {(flags & GEMCUT_ADD_SPECIAL) != 0, (flags & GEMCUT_PARSE_SPECIAL) != 0};
    const bool is_for_encoder = model->open->artifact->manifest().embedding() != nullptr;
    ASSIGN_OR_RETURN(const auto all, service::TokensOfText(tokenizer, {text, size}, options, is_for_encoder));
    return WriteAll(all, "ids", ids, capacity, count);
  });
}

gemcut_error* gemcut_detokenize(const gemcut_model* model, const int32_t* ids, size_t count, char* text,
                                size_t capacity, size_t* size) {
  return Guarded(nullptr, [&] {
    RETURN_IF_ERROR(Usable(model, "model"));
    RETURN_IF_ERROR(Given(ids, "ids", count));
    ASSIGN_OR_RETURN(const Tokenizer tokenizer, model->open->tokenizer);
    const int64_t vocab_size = model->open->artifact->manifest().model()->vocab_size();
    RETURN_IF_ERROR(CheckTokenIds({ids, count}, std::max<int64_t>(vocab_size, tokenizer.size())));
    return WriteAll(tokenizer.Decode({ids, count}), "text", text, capacity, size);
  });
}

}  // extern "C"
}  // namespace gemcut::capi

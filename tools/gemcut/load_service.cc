#include "tools/gemcut/load_service.h"

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/executor/step_target.h"
#include "runtime/platform/resources.h"
#include "runtime/service/open_service.h"
#include "tools/gemcut/adapter_source.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/device_plan.h"
#include "tools/gemcut/local_facts.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/sampling_flags.h"
#include "tools/gemcut/speculation.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {
namespace {

constexpr int64_t kDefaultDiskCacheBytes = 10'000'000'000;

// What all of a service's models share.
struct Host {
  ServiceFlags flags;
  service::Setup setup;
  std::shared_ptr<ThreadPool> threads = {};
  int64_t memory = 0;  // 0 for the machine's.
  bool has_several = false;
  std::mutex preparing = {};                       // Compiles take turns.
  std::map<std::string, int64_t> gpu_memory = {};  // By API: what was free before any model was loaded.
};

absl::StatusOr<std::shared_ptr<Host>> OpenHost(const ServiceFlags& flags, bool has_several) {
  RETURN_IF_ERROR(CheckSamplingFlags(flags.sampling));
  std::shared_ptr<Host> host(new Host{.flags = flags,
                                      .setup = {.parallel = flags.parallel,
                                                .caches_prefixes = !flags.no_prefix_cache,
                                                .speculates = !flags.no_speculation},
                                      .has_several = has_several});
  const auto size_or = [](const std::string& text, int64_t otherwise) {
    return text.empty() ? otherwise : ParseSize(text);
  };
  ASSIGN_OR_RETURN(host->setup.kv_bytes, size_or(flags.kv_memory, 0));
  ASSIGN_OR_RETURN(host->memory, size_or(flags.memory, has_several ? UsableMemory() / 4 * 3 : 0));
  if (!flags.memory.empty() && host->memory == 0) return UsageError("--memory is 0; give a size such as 12GB");
  ASSIGN_OR_RETURN(const std::string chat_source, ReadTemplateSource(flags.chat_template));
  if (!chat_source.empty()) host->setup.chat_source = chat_source;
  if (!flags.cache_dir.empty()) {
    ASSIGN_OR_RETURN(const int64_t limit, size_or(flags.cache_size, kDefaultDiskCacheBytes));
    ASSIGN_OR_RETURN(host->setup.page_store, PageStore::Open(flags.cache_dir, limit, Notice));
  }
  ASSIGN_OR_RETURN(host->threads, StartThreads(ThreadsOrDefault(flags.engine.threads)));
  return host;
}

// A model that is compiled, with all that loading it takes.
struct Ready {
  ModelOptions model;
  DraftPlan plan;
  std::shared_ptr<const Artifact> artifact;
  Tokenizer tokenizer;
  EngineOptions engine;
  service::Setup setup;
};

absl::StatusOr<Ready> MakeReady(Host& host, const ModelOptions& model, bool is_first) {
  const std::lock_guard alone(host.preparing);
  ASSIGN_OR_RETURN(const DraftPlan plan, PlanDraft(model));
  EngineFlags flags = host.flags.engine;
  flags.serves_agents = true;
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kAnyToRun, plan.model, flags));
  ASSIGN_OR_RETURN(Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), model));
  if (host.has_several)
    flags.context_size = std::min<int64_t>(flags.context_size, artifact->manifest().model()->context_length());
  ASSIGN_OR_RETURN(EngineOptions engine, StartEngine(*artifact, model, flags, host.threads));
  engine.memory = host.memory;
  service::Setup setup = host.setup;
  if (!is_first) setup.chat_source.reset();
  for (const NamedAdapter& named : model.named_adapters) {
    ASSIGN_OR_RETURN(setup.adapters[named.name], ReadAdapterFor(*artifact, named.source));
  }
  return Ready{model, plan, artifact, std::move(tokenizer), std::move(engine), std::move(setup)};
}

absl::StatusOr<std::unique_ptr<service::LoadedModel>> LoadReady(const Host& host, Ready ready) {
  ready.setup.adjust_defaults = [&](CompletionOptions defaults) {
    return WithSamplingFlags(std::move(defaults), host.flags.sampling, ready.model.name);
  };
  ready.setup.open_speculators = [&](BatchModel& model) {
    return OpenSpeculators(ready.model, host.flags.engine, ready.plan, model, ready.tokenizer, ready.engine);
  };
  return service::LoadForService(ready.artifact, ready.tokenizer, ready.engine, ready.setup);
}

// Models on a GPU must also fit that together.
absl::StatusOr<int64_t> BudgetFor(Host& host, const Ready& ready) {
  const DeviceOptions& devices = ready.engine.devices;
  ASSIGN_OR_RETURN(const schema::Target* target, FirstTarget(*ready.artifact, devices.list));
  const DeviceName own = {target->device()->str()};
  if (own.is_cpu()) return host.memory;
  const std::lock_guard alone(host.preparing);
  if (!host.gpu_memory.contains(own.api)) {
    const auto asked = std::ranges::find(devices.list, own.api, &DeviceName::api);
    const auto gpus = GpusFor(asked == devices.list.end() ? own : *asked, devices.list, devices.gpu_memory);
    host.gpu_memory[own.api] = gpus.ok() && !gpus->empty() ? gpus->front().free_memory : host.memory;
  }
  return std::min(host.memory, host.gpu_memory[own.api]);
}

absl::StatusOr<service::PreparedModel> Prepare(const std::shared_ptr<Host>& host, Ready ready,
                                               const std::string& name) {
  ASSIGN_OR_RETURN(const int64_t budget, BudgetFor(*host, ready));
  ready.engine.memory = budget;
  ASSIGN_OR_RETURN(const int64_t bytes, service::MemoryForService(*ready.artifact, ready.engine, ready.setup));
  return service::PreparedModel{bytes, budget, [host, ready = std::move(ready), name] {
                                  Notice(Cat("loading ", name));
                                  return LoadReady(*host, ready);
                                }};
}

service::ModelSource SourceOf(const std::shared_ptr<Host>& host, const ModelOptions& model,
                              std::vector<std::string> names, bool is_first) {
  service::ModelSource source = {std::move(names)};
  for (const NamedAdapter& named : model.named_adapters) source.adapters.push_back(named.name);
  source.prepare = [host, model, is_first, name = source.names.front()]() -> absl::StatusOr<service::PreparedModel> {
    ASSIGN_OR_RETURN(Ready ready, MakeReady(*host, model, is_first));
    return Prepare(host, std::move(ready), name);
  };
  return source;
}

service::ModelFacts WithinContext(service::ModelFacts facts, const Host& host) {
  if (const int64_t asked = host.flags.engine.context_size; asked != 0)
    facts.context_size = std::min(facts.context_size, asked);
  return facts;
}

absl::Status CheckNamesDiffer(std::span<const service::ModelSource> sources) {
  std::set<std::string> seen;
  for (const service::ModelSource& source : sources) {
    for (const auto* names : {&source.names, &source.adapters}) {
      for (const std::string& name : *names) {
        if (seen.insert(name).second) continue;
        return UsageError("two models or adapters would have the name ", name,
                          "; rename one, or give the first --alias");
      }
    }
  }
  return absl::OkStatus();
}

// A downloaded model also goes by its names in `gemcut list`, unless the command line gave one to something else.
void AddListedNames(const std::filesystem::path& path, service::ModelSource& source,
                    std::span<const service::ModelSource> all) {
  for (const DownloadedModel& listed : DownloadedModels()) {
    if (std::error_code ignored; !std::filesystem::equivalent(listed.path, path, ignored)) continue;
    for (const std::string& name : listed.names) {
      const auto has_it = [&](const service::ModelSource& other) {
        return std::ranges::count(other.names, name) + std::ranges::count(other.adapters, name) != 0;
      };
      if (std::ranges::none_of(all, has_it)) source.names.push_back(name);
    }
  }
}

ModelOptions ForAnotherModel(ModelOptions options, const std::string& name) {
  options.name = name;
  options.draft = options.mmproj = options.lora = options.dump_ir = options.dump_layers = "";
  options.named_adapters.clear();
  options.lora_rank = 0;
  return options;
}

}  // namespace

absl::StatusOr<std::unique_ptr<service::ModelPool>> LoadOneModel(const ModelOptions& model, const std::string& name,
                                                                 const ServiceFlags& flags) {
  ASSIGN_OR_RETURN(const auto host, OpenHost(flags, /*has_several=*/false));
  service::ModelSource source = SourceOf(host, model, {name}, /*is_first=*/true);
  RETURN_IF_ERROR(CheckNamesDiffer({&source, 1}));
  ASSIGN_OR_RETURN(Ready ready, MakeReady(*host, model, /*is_first=*/true));
  ASSIGN_OR_RETURN(auto loaded, LoadReady(*host, std::move(ready)));
  return std::make_unique<service::ModelPool>(std::move(source), std::move(loaded));
}

absl::StatusOr<std::unique_ptr<service::ModelPool>> OfferModels(const ModelOptions& first,
                                                                const std::string& first_name,
                                                                const std::vector<std::string>& others,
                                                                const ServiceFlags& flags) {
  ASSIGN_OR_RETURN(const auto host, OpenHost(flags, /*has_several=*/true));
  std::vector<ModelOptions> models = {first};
  std::vector<service::ModelSource> sources = {SourceOf(host, first, {first_name}, /*is_first=*/true)};
  for (const std::string& other : others) {
    models.push_back(ForAnotherModel(first, other));
    sources.push_back(SourceOf(host, models.back(), {ServedName(other)}, /*is_first=*/false));
  }
  RETURN_IF_ERROR(CheckNamesDiffer(sources));
  for (size_t i = 0; i < models.size(); ++i) {
    ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(models[i]));
    // An adapter as MODEL is located at its base, whose names are not its own.
    if (OwnAdapterName({.name = models[i].name}).empty()) AddListedNames(path, sources[i], sources);
  }
  for (size_t i = 0; i < models.size(); ++i) {
    ASSIGN_OR_RETURN(const Ready ready, MakeReady(*host, models[i], /*is_first=*/i == 0));
    RETURN_IF_ERROR(Prepare(host, ready, sources[i].names.front()).status());
    sources[i].describe = [facts = WithinContext(service::FactsOfArtifact(*ready.artifact, ready.tokenizer), *host)] {
      return facts;
    };
  }
  ForbidDownloads();
  return std::make_unique<service::ModelPool>(std::move(sources));
}

absl::StatusOr<std::unique_ptr<service::ModelPool>> OfferLocalModels(const ModelOptions& model,
                                                                     const ServiceFlags& flags) {
  if (!model.draft.empty() || !model.mmproj.empty() || !model.lora.empty() || !model.named_adapters.empty() ||
      !model.dump_ir.empty() || !flags.chat_template.empty()) {
    return UsageError("--draft, --mmproj, --lora, --dump-ir and --chat-template are for one model; name it");
  }
  RETURN_IF_ERROR(CheckAsksForRealWeights(model));
  RETURN_IF_ERROR(DeviceOptionsOf(model).status());
  ASSIGN_OR_RETURN(const auto host, OpenHost(flags, /*has_several=*/true));
  ForbidDownloads();
  ASSIGN_OR_RETURN(const std::vector<LocalModel> present, LocalModels());
  if (present.empty()) Notice("there are no models here yet; get one with `gemcut pull gemma3:1b`");
  return std::make_unique<service::ModelPool>([host, model, facts = std::make_shared<LocalFacts>()] {
    std::vector<service::ModelSource> sources;
    for (const LocalModel& local : LocalModels().value_or(std::vector<LocalModel>())) {
      const std::string name = local.remove_download ? "hf.co/" + local.names.back() : local.path.string();
      sources.push_back(SourceOf(host, ForAnotherModel(model, name), local.names, /*is_first=*/false));
      sources.back().describe = [host, facts, local] { return WithinContext(facts->Of(local), *host); };
    }
    return sources;
  });
}

}  // namespace gemcut::cli

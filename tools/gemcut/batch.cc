// gemcut batch: answers a file of requests, and goes on from the results of a run that was stopped.
#include <thread>

#include "absl/strings/str_join.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/paths.h"
#include "runtime/platform/shared_files.h"
#include "tools/gemcut/adapter_source.h"
#include "tools/gemcut/batch_file.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/load_service.h"
#include "tools/gemcut/local_models.h"
#include "tools/gemcut/model_source.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::string> IdentityOfWeights(const ModelOptions& model) {
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(model));
  if (Artifact::Resembles(path)) {
    ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(path));
    return Cat(artifact->checksum());
  }
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, OpenCheckpointFor(path, model));
  return checkpoint.fingerprint;
}

// What decides the answers, besides the requests. Files count by what they hold, as training may write to one again.
absl::StatusOr<std::string> ModelAndFlags(const BatchOptions& options) {
  const ModelOptions& model = options.model;
  ASSIGN_OR_RETURN(const std::string weights, IdentityOfWeights(model));
  ASSIGN_OR_RETURN(const std::string adapters, IdentityOfAdapters(model));
  std::vector<std::string> parts = {weights, adapters, model.quantize, model.size, model.kv};
  for (const std::string& name : {model.profile, model.calibrate, options.service.chat_template}) {
    const auto file = MappedFile::Open(name);
    parts.push_back(file.ok() ? Cat(Checksum((*file)->bytes())) : name);
  }
  const SamplingFlags& flags = options.service.sampling;
  const auto add = [&](const auto&... values) { (parts.push_back(values ? Cat(*values) : ""), ...); };
  add(flags.temperature, flags.top_p, flags.min_p, flags.top_k, flags.repeat_penalty, flags.repeat_window,
      flags.presence_penalty, flags.frequency_penalty, flags.max_tokens);
  parts.insert(parts.end(), flags.stop_strings.begin(), flags.stop_strings.end());
  return absl::StrJoin(parts, "\n");
}

absl::Status WriteInOrder(const std::string& path, const std::vector<BatchRequest>& requests) {
  std::string text;
  for (const BatchRequest& request : requests) text += request.result;
  return WriteFile(path, AsBytes(text));
}

// A file gets each result as soon as it is there, and stdout gets them in order.
class BatchRun {
 public:
  BatchRun(std::vector<BatchRequest>& requests, service::Service& service, ResumableFile* file)
      : requests_(requests), service_(service), file_(file) {
    done_ = std::ranges::count_if(requests, [](const BatchRequest& request) { return !request.result.empty(); });
  }

  absl::Status Run(int threads) {
    std::vector<std::thread> workers;
    while (std::ssize(workers) < threads) workers.emplace_back([this] { Work(); });
    for (std::thread& worker : workers) worker.join();
    bar_.Clear();
    return status_;
  }

  // An error unless every request succeeded.
  absl::Status Verdict() const {
    if (failures_.empty()) return absl::OkStatus();
    return Invalid(failures_.size(), " of ", requests_.size(), " requests failed, and their results say why; on line ",
                   failures_.begin()->first, ", ", failures_.begin()->second);
  }

 private:
  void Work() {
    std::unique_lock lock(mutex_);
    while (status_.ok() && next_ < requests_.size()) {
      BatchRequest& request = requests_[next_++];
      if (!request.result.empty()) continue;
      lock.unlock();
      const service::Response response = service_.Handle(
          {"POST", request.url, std::move(request.body), {.is_gone = [this] { return is_stopped_.load(); }}});
      lock.lock();
      if (response.status != 200) status_.Update(CheckInterrupt());
      if (response.status != 200) status_.Update(service_.failure());
      if (response.status == 200 || status_.ok()) status_.Update(Keep(request, response));
      is_stopped_ = !status_.ok();
    }
  }

  absl::Status Keep(BatchRequest& request, const service::Response& response) {
    request.result = ResultLine(request, response);
    if (response.status != 200) failures_[request.line] = OrderedJson::parse(response.body)["error"]["message"];
    if (file_ != nullptr) {
      bar_.Update(++done_, requests_.size());
      RETURN_IF_ERROR(file_->Append(AsBytes(request.result)));
    }
    for (; file_ == nullptr && printed_ < requests_.size() && !requests_[printed_].result.empty(); ++printed_)
      RETURN_IF_ERROR(Print(requests_[printed_].result));
    return CheckInterrupt();
  }

  std::vector<BatchRequest>& requests_;
  service::Service& service_;
  ResumableFile* file_;  // Null for stdout.
  std::atomic<bool> is_stopped_ = false;

  std::mutex mutex_;
  size_t next_ = 0, done_, printed_ = 0;
  std::map<int64_t, std::string> failures_;  // By line.
  absl::Status status_;
  ProgressBar bar_{"answering"};
};

}  // namespace

absl::Status RunBatch(const BatchOptions& options) {
  ASSIGN_OR_RETURN(std::vector<BatchRequest> requests, ReadBatchRequests(options.input));
  ASSIGN_OR_RETURN(const std::string model, ModelAndFlags(options));
  AssignIds(model, requests);
  const bool has_file = !options.output.empty();
  if (std::error_code ignored; has_file && Exists(options.output, ignored)) {
    RETURN_IF_ERROR(CheckOutput(options.output, options.model, {options.input, options.service.chat_template}));
    RETURN_IF_ERROR(AtomicFile::Create(options.output).status());
    RETURN_IF_ERROR(ReadEarlierResults(options.output, requests));
  } else if (has_file) {
    RETURN_IF_ERROR(AtomicFile::Create(options.output).status());
  }
  const int64_t left = std::ranges::count(requests, "", &BatchRequest::result);
  if (left < std::ssize(requests))
    Notice(Cat(options.output, " has ", std::ssize(requests) - left, " of the ", requests.size(), " results already"));
  if (left == 0) return WriteInOrder(options.output, requests);

  ASSIGN_OR_RETURN(auto models, LoadOneModel(options.model, ServedName(options.model.name), options.service));
  service::Service service(std::move(models), INT32_MAX);
  std::unique_ptr<ResumableFile> file;
  if (has_file) {
    RETURN_IF_ERROR(WriteInOrder(options.output, requests));
    ASSIGN_OR_RETURN(file, ResumableFile::Open(options.output));
  }
  BatchRun run(requests, service, file.get());
  // With more than can run, the next is tokenized before there is room for it.
  RETURN_IF_ERROR(run.Run(static_cast<int>(std::min<int64_t>(left, options.service.parallel + 2))));
  file.reset();
  if (has_file) RETURN_IF_ERROR(WriteInOrder(options.output, requests));
  return run.Verdict();
}

}  // namespace gemcut::cli

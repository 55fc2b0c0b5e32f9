#include "tools/debug/values/first_difference.h"

#include "ir/dialect/values.h"
#include "runtime/executor/engine.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/system.h"
#include "tools/debug/verify/stepping.h"
#include "tools/driver/checkpoint_module.h"

namespace gemcut::values {
namespace {

using nlohmann::json;
using verify::Stepped;
using verify::Written;

absl::StatusOr<std::unique_ptr<Executor>> StartExecutor(const std::string& path, const verify::Request& request) {
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(path));
  const schema::Model& model = *artifact->manifest().model();
  RETURN_IF_ERROR(CheckTokenIds(request.prompt, model.vocab_size()));
  const int64_t length = std::ssize(request.prompt) + request.decoded;
  EngineOptions engine = {.context_size = length, .chunk = length};
  ASSIGN_OR_RETURN(engine.pool, StartThreads(ThreadsOrDefault(request.threads)));
  ASSIGN_OR_RETURN(engine.devices.list, ParseDevices(request.device));
  ASSIGN_OR_RETURN(const StepOptions options, WithDefaults(engine, model));
  return Executor::Create(artifact, options);
}

// Null if they agree. One may have all the step's rows, and the other only the wanted one.
json Compare(const Written& first, const Written& second, const Batch& batch, double tolerance) {
  const bool is_one_row = first.rows.rows != second.rows.rows;
  const auto rows_of = [&](const Written& value) {
    return is_one_row ? TakeRows(value.rows, {static_cast<int32_t>(value.rows.rows - 1)}) : value.rows;
  };
  const verify::Tensor expected = rows_of(first), actual = rows_of(second);
  const std::vector<double> errors = verify::RowErrors(actual, expected);
  const auto wrong = std::ranges::find_if(errors, [&](double error) { return error > tolerance; });
  if (wrong == errors.end()) return nullptr;
  json difference = {{"value", second.name}, {"position", batch.positions.back() + 1 - (errors.end() - wrong)}};
  verify::AddDifference(difference, actual, expected, wrong - errors.begin(), tolerance);
  return difference;
}

void CompareSteps(const Stepped& first, const Stepped& second, const verify::Step& step, double tolerance,
                  json& report) {
  std::multimap<std::string, const Written*> by_name;  // An encoder writes one cache in every layer.
  for (const Written& value : first.values) by_name.emplace(value.name, &value);
  for (const Written& value : second.values) {
    const auto same = by_name.lower_bound(value.name);
    if (same == by_name.end() || same->first != value.name) continue;
    report["compared"] = report["compared"].get<int64_t>() + 1;
    json difference = Compare(*same->second, value, step.batch, tolerance);
    by_name.erase(same);
    if (difference.is_null() || !report["first"].is_null()) continue;
    difference["entry"] = step.entry;
    report["first"] = difference;
  }
  report["outputs"][step.entry] =
      verify::Number(verify::RowErrors(verify::AsRow(second.output), verify::AsRow(first.output)).front());
}

}  // namespace

absl::StatusOr<json> FirstDifference(const verify::Request& request) {
  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  ASSIGN_OR_RETURN(const auto first, StartExecutor(request.artifact, request));
  ASSIGN_OR_RETURN(const auto second, StartExecutor(request.other, request));
  const bool is_encoder = first->artifact().manifest().embedding() != nullptr;
  json report = {{"ids", request.prompt}, {"compared", 0}, {"first", nullptr}};
  Batch batch = ChunkAt(0, request.prompt);
  for (int64_t done = 0; done <= request.decoded; ++done) {
    const EntryKind kind = is_encoder ? EntryKind::Embed : done == 0 ? EntryKind::Prefill : EntryKind::Decode;
    std::vector<Stepped> steps;
    for (Executor* executor : {first.get(), second.get()}) {
      ASSIGN_OR_RETURN(const schema::EntryPoint* entry, executor->FindEntry(kind));
      RETURN_IF_ERROR(CheckTokenIds(batch.tokens, executor->artifact().manifest().model()->vocab_size()));
      ASSIGN_OR_RETURN(steps.emplace_back(), verify::RunOneByOne(*executor, *entry, batch, *context));
    }
    CompareSteps(steps[0], steps[1], {KindName(kind), batch}, request.tolerance, report);
    const auto next = static_cast<int32_t>(std::ranges::max_element(steps[0].output) - steps[0].output.begin());
    batch = ChunkAt(batch.positions.back() + 1, {&next, 1});
  }
  return report;
}

}  // namespace gemcut::values

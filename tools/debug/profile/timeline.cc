#include "tools/debug/profile/timeline.h"

#include "absl/strings/match.h"
#include "runtime/artifact/step_constants.h"
#include "runtime/devices/gpu/variant_choice.h"
#include "tools/debug/inspect/dispatch_names.h"

namespace gemcut::profile {
namespace {

struct Cost {
  double seconds = 0, bytes = 0, products = 0;
  double memory_seconds = 0, arithmetic_seconds = 0;  // The times that the device's ceilings would allow.
  int64_t runs = 0;

  void operator+=(const Cost& other) {
    seconds += other.seconds;
    bytes += other.bytes;
    products += other.products;
    memory_seconds += other.memory_seconds;
    arithmetic_seconds += other.arithmetic_seconds;
    runs += other.runs;
  }

  nlohmann::json With(nlohmann::json names) const {
    const auto share = [&](double least) {
      return least > 0 && seconds > 0 ? nlohmann::json(least / seconds) : nullptr;
    };
    names.update({{"runs", runs},
                  {"seconds", seconds},
                  {"bytes", bytes},
                  {"multiply_adds", products},
                  {"share_of_bandwidth", share(memory_seconds)},
                  {"share_of_peak", share(arithmetic_seconds)}});
    return names;
  }
};

// Counts the keys that the step's last `rows` rows see. Returns the sum over the rows, and the number of distinct keys.
std::pair<double, double> KeysSeen(const TimedStep& step, int64_t rows, int64_t window) {
  const int64_t end = step.first_position + step.rows;
  const bool sees_later_keys = step.entry->kind() == EntryKind::Embed || step.entry->kind() == EntryKind::Tower;
  int64_t all = 0;
  for (int64_t position = end - rows; position < end; ++position) {
    const int64_t last = !sees_later_keys ? position + 1 : window == 0 ? end : std::min(end, position + window);
    all += last - (window == 0 ? 0 : std::max<int64_t>(0, position + 1 - window));
  }
  return {all, window == 0 ? end : std::min(end, window + rows - 1)};
}

// The bytes are a lower bound: each value counts once, and only the experts that can have been chosen count.
Cost CostOf(const schema::Dispatch& dispatch, const TimedStep& step, const Timeline& timeline) {
  const schema::Target& target = timeline.target;
  const StepSizes sizes = {.rows = step.rows, .wanted = step.wanted, .keys = step.first_position + step.rows};
  const int64_t rows = RowsOf(dispatch.grid()->extent(), sizes);
  Cost cost = {.products = static_cast<double>(rows * dispatch.products()), .runs = 1};
  double expert_bytes = 0, expert_elements = 0;
  for (const schema::Binding* binding : *dispatch.bindings()) {
    if (binding->space() == schema::Space::Buffer)
      cost.bytes += BytesOf(*step.entry->buffers()->Get(binding->index()), sizes);
    if (binding->space() == schema::Space::Weight) {
      const schema::Weight& weight = *target.weights()->Get(binding->index());
      // Only the head reads all of a tied table. The embedding reads a few rows.
      const bool is_looked_up =
          dispatch.products() == 0 && absl::StartsWith(flatbuffers::GetString(binding->type()), "!gemcut.matrix");
      if (weight.access() == schema::Access::Whole && !is_looked_up) cost.bytes += weight.size();
      if (weight.access() != schema::Access::SomeExperts) continue;
      expert_bytes += weight.size();
      expert_elements += weight.elements();
    }
    if (binding->space() == schema::Space::Cache) {
      const schema::Cache& cache = *target.caches()->Get(binding->index());
      const auto [all, distinct] = KeysSeen(step, rows, cache.window());
      cost.products += all * dispatch.products_per_key();
      cost.bytes += (binding->written() ? rows : distinct) * cache.page_bytes() / target.page_tokens();
    }
  }
  if (expert_elements > 0) cost.bytes += expert_bytes * std::min(1.0, cost.products / expert_elements);

  const Ceilings& ceilings = RunsOnGpu(dispatch, target) ? timeline.gpu : timeline.cpu;
  double peak = dispatch.integer_products() ? ceilings.integer_products : ceilings.float_products;
  if (rows > kFewRows && dispatch.products() != 0) peak = std::max(peak, ceilings.matrix_products);
  if (ceilings.bytes > 0) cost.memory_seconds = cost.bytes / ceilings.bytes;
  if (peak > 0) cost.arithmetic_seconds = cost.products / peak;
  return cost;
}

nlohmann::json SummariseEntry(const schema::EntryPoint& entry, const Timeline& timeline) {
  std::vector<Cost> costs(entry.dispatches()->size());
  nlohmann::json summary = {{"name", entry.name()->str()}};
  int64_t tokens = 0, steps = 0;
  double seconds = 0;
  for (const TimedStep& step : timeline.steps) {
    if (step.entry != &entry) continue;
    ++steps;
    tokens += step.rows;
    seconds += step.seconds;
    for (uint32_t i = 0; i < costs.size(); ++i) {
      costs[i] += CostOf(*entry.dispatches()->Get(i), step, timeline);
      costs[i].seconds += step.dispatch_seconds[i];
    }
  }
  if (steps == 0) return nullptr;
  summary.update({{"steps", steps}, {"tokens", tokens}, {"seconds", seconds}});

  Cost total;
  std::map<std::string, Cost> kinds;
  std::map<std::optional<int64_t>, Cost> layers;
  const std::vector<std::optional<int64_t>> layer_of = inspect::LayersOf(entry);
  for (uint32_t i = 0; i < costs.size(); ++i) {
    const schema::Dispatch& dispatch = *entry.dispatches()->Get(i);
    summary["dispatches"].push_back(costs[i].With(
        {{"name", inspect::TitleOf(dispatch)}, {"kernel", inspect::KernelOf(dispatch, timeline.target)}}));
    total += costs[i];
    kinds[inspect::KindOf(dispatch, timeline.target)] += costs[i];
    layers[layer_of[i]] += costs[i];
  }
  summary["total"] = total.With({{"name", "all dispatches"}});
  for (const auto& [kind, cost] : kinds) summary["kinds"].push_back(cost.With({{"name", kind}}));
  for (const auto& [layer, cost] : layers)
    summary["layers"].push_back(cost.With({{"name", layer ? Cat("layer ", *layer) : "outside the layers"}}));
  return summary;
}

nlohmann::json Slice(const std::string& name, const char* category, double start, double seconds,
                     nlohmann::json details) {
  // In whole nanoseconds, so that no slice ends past the start of the next.
  const double first = std::round(start * 1e9), end = std::round((start + seconds) * 1e9);
  return {{"name", name},
          {"cat", category},
          {"ph", "X"},
          {"pid", 1},
          {"tid", 1},
          {"ts", first / 1e3},
          {"dur", std::max(end - first - 1, 0.0) / 1e3},
          {"args", std::move(details)}};
}

}  // namespace

nlohmann::json Summarise(const Timeline& timeline) {
  nlohmann::json entries = nlohmann::json::array();
  for (const schema::EntryPoint* entry : *timeline.target.entry_points()) {
    if (nlohmann::json summary = SummariseEntry(*entry, timeline); !summary.is_null())
      entries.push_back(std::move(summary));
  }
  return entries;
}

nlohmann::json Trace(const Timeline& timeline) {
  nlohmann::json events = nlohmann::json::array();
  events.push_back({{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", "gemcut"}}}});
  for (const TimedStep& step : timeline.steps) {
    events.push_back(Slice(step.entry->name()->str(), "step", step.start, step.seconds,
                           {{"rows", step.rows}, {"position", step.first_position}}));
    double start = step.start;
    for (uint32_t i = 0; i < step.dispatch_seconds.size(); ++i) {
      const schema::Dispatch& dispatch = *step.entry->dispatches()->Get(i);
      const Cost cost = CostOf(dispatch, step, timeline);
      events.push_back(Slice(inspect::TitleOf(dispatch), "dispatch", start, step.dispatch_seconds[i],
                             {{"kernel", inspect::KernelOf(dispatch, timeline.target)},
                              {"bytes", cost.bytes},
                              {"multiply_adds", cost.products}}));
      start += step.dispatch_seconds[i];
    }
  }
  return {{"traceEvents", events}, {"displayTimeUnit", "ms"}};
}

}  // namespace gemcut::profile

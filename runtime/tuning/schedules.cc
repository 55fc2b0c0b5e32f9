#include "runtime/tuning/schedules.h"

#include <algorithm>
#include <set>

#include "runtime/artifact/entry_points.h"
#include "runtime/platform/cache_file.h"

namespace gemcut {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reach, rows, context)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schedules, chosen, reach)

namespace {

std::string ScheduleName(const schema::Variant* variant) { return flatbuffers::GetString(variant->schedule()); }

CacheFile SchedulesFile(const schema::Target& target, const GpuTraits& gpu) {
  const uint64_t code = target.shader_code() == nullptr ? 0 : target.shader_code()->checksum();
  return {"schedules", Cat(gpu.cache_key(), "\n", code), ".json"};
}

}  // namespace

std::vector<int64_t> RowsToTry(const schema::Kernel& kernel) {
  std::set<int64_t> rows = {1, kManyRows};
  for (const schema::Variant* variant : OrEmpty(kernel.variants())) {
    if (variant->max_rows() != 0) rows.insert(variant->max_rows());
  }
  return {rows.begin(), rows.end()};
}

std::vector<std::string> SchedulesOf(const schema::Kernel& kernel, int64_t range, const schema::Target& target,
                                     const GpuTraits& gpu) {
  if (kernel.variants() == nullptr) return {};
  std::optional<std::vector<std::string>> common;
  for (const int64_t rows : RowsToTry(kernel)) {
    const std::vector<const schema::Variant*> candidates = Candidates(kernel, rows, target, gpu);
    if (candidates.empty() || RangeOf(*candidates.front()) != range) continue;
    std::vector<std::string> names(candidates.size());
    std::ranges::transform(candidates, names.begin(), ScheduleName);
    if (!common) common = names;
    std::erase_if(*common, [&](const std::string& name) { return std::ranges::count(names, name) == 0; });
  }
  return common.value_or(std::vector<std::string>());
}

const schema::Variant* Schedules::Pick(const schema::Kernel& kernel,
                                       std::span<const schema::Variant* const> candidates) const {
  const auto name = chosen.find({kernel.name()->str(), RangeOf(*candidates.front())});
  if (name == chosen.end()) return candidates.front();
  const auto found = std::ranges::find(candidates, name->second, ScheduleName);
  return found == candidates.end() ? candidates.front() : *found;
}

Schedules ReadSchedules(const schema::Target& target, const GpuTraits& gpu) {
  Schedules stored = SchedulesFile(target, gpu).ReadJson<Schedules>().value_or(Schedules());
  for (const auto& [key, schedule] : stored.chosen) {
    const auto is_its_kernel = [&](const schema::Kernel* kernel) {
      return kernel->name()->str() == key.first &&
             std::ranges::count(SchedulesOf(*kernel, key.second, target, gpu), schedule) != 0;
    };
    if (std::none_of(target.kernels()->begin(), target.kernels()->end(), is_its_kernel)) return {};
  }
  const auto is_size = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  return is_size(stored.reach.rows) && is_size(stored.reach.context) ? stored : Schedules();
}

absl::Status StoreSchedules(const Schedules& schedules, const schema::Target& target, const GpuTraits& gpu) {
  return SchedulesFile(target, gpu).WriteJson(schedules);
}

}  // namespace gemcut

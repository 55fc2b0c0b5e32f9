// Formats a profile as text.
#include "absl/strings/str_format.h"
#include "runtime/platform/status.h"
#include "tools/debug/profile/timeline.h"

namespace gemcut::profile {
namespace {

using nlohmann::json;

constexpr size_t kSlowest = 8;

std::string Percent(const json& share) {
  return share.is_null() ? "" : absl::StrFormat("%.0f%%", 100 * share.get<double>());
}

std::string Table(const char* title, const std::vector<json>& rows, const json& entry) {
  size_t width = 24;
  for (const json& row : rows) width = std::max(width, row["name"].get<std::string>().size());
  const auto line = [&](const std::string& name, const std::array<std::string, 6>& cells) {
    return absl::StrFormat("  %-*s %9s %6s %8s %8s %9s %8s\n", width, name, cells[0], cells[1], cells[2], cells[3],
                           cells[4], cells[5]);
  };
  std::string text = "\n" + line(title, {"ms/step", "time", "GB/s", "of most", "G mul/s", "of most"});
  for (const json& row : rows) {
    const double seconds = std::max(row["seconds"].get<double>(), 1e-12);
    const auto rate = [&](const char* key) {
      return row[key] == 0 ? "" : absl::StrFormat("%.1f", row[key].get<double>() / seconds / 1e9);
    };
    text +=
        line(row["name"], {absl::StrFormat("%.3f", 1e3 * seconds / entry["steps"].get<double>()),
                           absl::StrFormat("%.1f%%", 100 * seconds / entry["seconds"].get<double>()), rate("bytes"),
                           Percent(row["share_of_bandwidth"]), rate("multiply_adds"), Percent(row["share_of_peak"])});
  }
  return text;
}

std::vector<json> SlowestFirst(std::vector<json> rows, size_t most = SIZE_MAX) {
  std::ranges::sort(rows, std::greater(), [](const json& row) { return row["seconds"].get<double>(); });
  rows.resize(std::min(rows.size(), most));
  return rows;
}

}  // namespace

std::string Tables(const json& report, bool all_dispatches) {
  std::string text = report.value("random_weights", false) ? "The weights are random.\n" : "";
  for (const auto& [device, most] : report["ceilings"].items()) {
    const auto giga = [&ceilings = most](const char* key) { return ceilings[key].get<double>() / 1e9; };
    text += absl::StrFormat("%s does at most %.1f GB/s, and %.0f G multiply-adds/s in f32 or %.0f G in int8", device,
                            giga("bytes"), giga("float_multiply_adds"), giga("integer_multiply_adds"));
    text += giga("matrix_multiply_adds") == 0
                ? "\n"
                : absl::StrFormat(", or %.0f G for many rows\n", giga("matrix_multiply_adds"));
  }
  for (const json& entry : report["entries"]) {
    const auto tokens = entry["tokens"].get<int64_t>();
    const auto seconds = entry["seconds"].get<double>();
    text += absl::StrFormat("\n%s: %d tokens in %d %s, %.2f tokens/s\n", entry["name"].get<std::string>(), tokens,
                            entry["steps"].get<int64_t>(), entry["steps"] == 1 ? "step" : "steps",
                            static_cast<double>(tokens) / seconds);
    std::vector<json> kinds = SlowestFirst(entry["kinds"]);
    kinds.push_back(entry["total"]);
    text += Table("Kind of op", kinds, entry) + Table("Layer", entry["layers"], entry);
    text += all_dispatches ? Table("Dispatch", entry["dispatches"], entry)
                           : Table("Slowest dispatches", SlowestFirst(entry["dispatches"], kSlowest), entry);
  }
  return text;
}

}  // namespace gemcut::profile

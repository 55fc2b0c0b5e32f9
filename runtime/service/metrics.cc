#include "runtime/service/metrics.h"

#include "absl/strings/str_format.h"

namespace gemcut::service {
namespace {

std::string Family(std::string_view name, std::string_view type, std::string_view help) {
  return Cat("# HELP gemcut_", name, " ", help, "\n# TYPE gemcut_", name, " ", type, "\n");
}

std::string Single(std::string_view name, const auto& value, std::string_view help) {
  return Cat(Family(name, name.ends_with("_total") ? "counter" : "gauge", help), "gemcut_", name, " ", value, "\n");
}

std::string Seconds(double seconds) { return absl::StrFormat("%.6f", seconds); }

std::string SchedulerText(const SchedulerStats& stats) {
  std::string text;
  const auto add = [&](std::string_view name, const auto& value, std::string_view help) {
    text += Single(name, value, help);
  };
  add("replies_running", stats.running, "Replies that hold pages.");
  add("replies_waiting", stats.waiting, "Replies that wait for a turn or for pages.");
  add("replies_set_aside_total", stats.preemptions, "Times that a reply gave up its pages to older ones.");
  add("prompt_tokens_total", stats.prompt_tokens, "Tokens of prompts.");
  add("cached_tokens_total", stats.cached_tokens, "Tokens of prompts that came from the prefix cache.");
  add("restored_tokens_total", stats.restored_tokens, "Those of them that came from disk.");
  add("reply_tokens_total", stats.reply_tokens, "Tokens generated.");
  add("guessed_tokens_total", stats.accepted_drafts, "Tokens generated that needed no step of their own.");
  add("tower_runs_total", stats.tower_runs, "Images and sounds given to a tower.");
  add("steps_total", stats.steps, "Steps of the model.");
  add("step_seconds_total", Seconds(stats.step_seconds), "Time spent in steps.");
  text += Family("kv_pages", "gauge", "Pages of keys and values, by the window of their layers (0 for global).");
  for (const auto& [window, capacity, used, cached] : stats.pools) {
    for (const auto& [state, pages] :
         {std::pair("used", used), {"cached", cached}, {"free", capacity - used - cached}}) {
      text += Cat("gemcut_kv_pages{window=\"", window, "\",state=\"", state, "\"} ", pages, "\n");
    }
  }
  return text;
}

}  // namespace

void Metrics::CountResponse(std::string_view route, int status) {
  const std::lock_guard lock(mutex_);
  ++responses_[{std::string(route), status}];
}

void Metrics::CountFirstToken(double seconds) {
  const std::lock_guard lock(mutex_);
  first_token_seconds_ += seconds;
  for (size_t i = 0; i < first_tokens_.size(); ++i)
    first_tokens_[i] += i == kBounds.size() || seconds <= kBounds[i] ? 1 : 0;
}

std::string Metrics::Text(const ModelPool::Stats& models) const {
  const std::lock_guard lock(mutex_);
  std::string text = Family("responses_total", "counter", "Responses, by route and status.");
  for (const auto& [key, count] : responses_) {
    text += Cat("gemcut_responses_total{route=\"", key.first, "\",status=\"", key.second, "\"} ", count, "\n");
  }
  text += Cat(Single("models_loaded", models.loaded, "Models in memory."),
              Single("model_loads_total", models.loads, "Times that a model was loaded."),
              Single("model_evictions_total", models.evictions, "Times that a model was unloaded for another."));
  if (!models.scheduler) return text;
  text += Family("first_token_seconds", "histogram", "Time from a request to the first of its reply.");
  for (size_t i = 0; i < first_tokens_.size(); ++i) {
    text += Cat("gemcut_first_token_seconds_bucket{le=\"", i == kBounds.size() ? "+Inf" : Cat(kBounds[i]), "\"} ",
                first_tokens_[i], "\n");
  }
  return Cat(text, "gemcut_first_token_seconds_sum ", Seconds(first_token_seconds_),
             "\ngemcut_first_token_seconds_count ", first_tokens_.back(), "\n", SchedulerText(*models.scheduler));
}

}  // namespace gemcut::service

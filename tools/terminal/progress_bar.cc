#include "tools/terminal/progress_bar.h"

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/terminal.h"
#include "tools/terminal/format.h"

namespace gemcut {
namespace {

constexpr std::chrono::milliseconds kFirstDraw{500};
constexpr std::chrono::milliseconds kRedraw{100};
constexpr std::chrono::milliseconds kLogLine{10'000};
constexpr int kBarColumns = 20;

std::string Amount(uint64_t amount, ProgressBar::Unit unit) {
  return unit == ProgressBar::Unit::kBytes ? FormatBytes(amount) : std::to_string(amount);
}

std::string Figures(const ProgressBar::State& state) {
  if (state.total == 0) return " " + Amount(state.done, state.unit);
  const uint64_t done = std::min(state.done, state.total);
  const double fraction = static_cast<double>(done) / static_cast<double>(state.total);
  std::string bar(static_cast<size_t>(fraction * kBarColumns), '=');
  bar.resize(kBarColumns, ' ');
  std::string figures = absl::StrFormat(" [%s] %d%% %s/%s", bar, static_cast<int>(fraction * 100),
                                        Amount(done, state.unit), Amount(state.total, state.unit));
  if (state.rate > 0 && done < state.total) {
    figures += ", " + FormatDuration(static_cast<double>(state.total - done) / state.rate) + " left";
  }
  return figures;
}

// The start of `text` in at most `size` bytes, and so in at most as many columns.
std::string_view Cut(std::string_view text, int size) {
  size_t end = std::clamp<int64_t>(size, 0, std::ssize(text));
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end);
}

}  // namespace

ProgressBar::ProgressBar(std::string_view label, Unit unit)
    : label_(Printable(label)), unit_(unit), in_place_(TerminalTakesEscapes(stderr)) {
  next_draw_ = start_ + (in_place_ ? kFirstDraw : kLogLine);
}

void ProgressBar::Update(uint64_t done, uint64_t total) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (!updated_ && now < start_ + kRedraw) done_before_ = done;
  updated_ = true;
  if (now < next_draw_) return;
  next_draw_ = now + (in_place_ ? kRedraw : kLogLine);
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const State state = {done, total, unit_, static_cast<double>(done - std::min(done, done_before_)) / seconds};
  const std::string line = Render(label_, state, in_place_ ? TerminalWidth(stderr) : 200);
  std::fputs((in_place_ ? "\r" + line + "\x1b[K" : line + "\n").c_str(), stderr);
  visible_ = in_place_;
}

void ProgressBar::Clear() {
  const std::lock_guard lock(mutex_);
  if (visible_) std::fputs("\r\x1b[K", stderr);
  visible_ = false;
}

std::string ProgressBar::Render(std::string_view label, const State& state, int width) {
  const std::string figures = Figures(state);
  std::string line(Cut(label, width - 1 - static_cast<int>(figures.size())));
  line += Cut(figures, width - 1);
  return line;
}

}  // namespace gemcut

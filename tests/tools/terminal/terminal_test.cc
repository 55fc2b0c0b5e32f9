#include "runtime/platform/sizes.h"
#include "tests/support/testing.h"
#include "tools/terminal/format.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/word_wrap.h"

namespace gemcut {
namespace {

TEST(Printable, KeepsTextAndDisarmsControls) {
  EXPECT_EQ(Printable("né\t😀\r\n"), "né\t😀\n");
  EXPECT_EQ(Printable("\x1b]0;title\a\b\x7f"), "\uFFFD]0;title\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(Printable("\u009b2J"), "\uFFFD2J");  // The one-character form of ESC [.
  EXPECT_EQ(Printable("a\x9b\xe2\x82"), "a\uFFFD\uFFFD\uFFFD");
}

TEST(WordWrapper, BreaksBetweenWordsHoweverTheTextIsCutAndSparesCode) {
  const auto wrapped = [](const std::vector<std::string>& pieces) {
    WordWrapper wrapper;
    std::string shown;
    for (const std::string& piece : pieces) shown += wrapper.Add(piece, 10);
    return shown + wrapper.Flush(10);
  };
  EXPECT_EQ(wrapped({"one two three four"}), "one two\nthree four");
  EXPECT_EQ(wrapped({"one two th", "r", "ee ", " four"}), "one two\nthree\nfour");
  EXPECT_EQ(wrapped({"éééé ééééé é\n  a b"}), "éééé ééééé\né\n  a b");
  EXPECT_EQ(wrapped({"a 0123456789abc"}), "a\n0123456789\nabc");
  EXPECT_EQ(wrapped({"日本語の文章。です"}), "日本語の文\n章。です");
  EXPECT_EQ(wrapped({"```\nint a = b + c;\n```\nint a = b + c;"}), "```\nint a = b + c;\n```\nint a = b\n+ c;");
}

TEST(Format, RoundsSizesAndTimes) {
  EXPECT_EQ(FormatBytes(999), "999 B");
  EXPECT_EQ(FormatBytes(999'999), "1.0 MB");
  EXPECT_EQ(FormatBytes(4'372'880'096), "4.4 GB");
  EXPECT_EQ(FormatBytes(UINT64_MAX), "18.4 EB");
  EXPECT_EQ(FormatDuration(59.6), "1m00s");
  EXPECT_EQ(FormatDuration(3725), "1h02m");
}

TEST(ProgressBar, ShowsTheShareDoneAndTheTimeLeft) {
  EXPECT_EQ(ProgressBar::Render("copying", {1'000'000, 4'000'000, ProgressBar::Unit::kBytes, 40'000}, 80),
            "copying [=====               ] 25% 1.0 MB/4.0 MB, 1m15s left");
  EXPECT_EQ(ProgressBar::Render("counting", {.done = 7}, 80), "counting 7");
}

TEST(ProgressBar, NeverFillsTheLineOrSplitsACharacter) {
  for (int width = 1; width < 60; ++width) {
    const std::string line = ProgressBar::Render("éééééééééééé", {.done = 9, .total = 3}, width);
    EXPECT_LT(std::ssize(line), width);
    EXPECT_EQ(Printable(line), line);
  }
}

}  // namespace
}  // namespace gemcut

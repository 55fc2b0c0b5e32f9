// A mock hub with one GGUF file, and an empty cache.
#pragma once

#include <cstdlib>

#include "frontend/hub/hub.h"
#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"
#include "tests/frontend/hub/mock_hub.h"
#include "tests/support/testing.h"

namespace gemcut::hub {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

inline constexpr const char* kGguf = "tiny-Q4_K_M.gguf";

inline std::string Contents(const fs::path& file) { return Must(ReadFile(file, 1 << 24)); }

// No stretch repeats, so that bytes in the wrong place show.
inline std::string Weights() {
  std::string weights;
  for (int i = 0; weights.size() < 2'000'000; ++i) weights += Cat(i, ",");
  return weights;
}

class FetchTest : public testing::Test {
 protected:
  FetchTest() {
    setenv("no_proxy", "127.0.0.1", 1);
    CatchInterrupts();
    hub_.files = {{kGguf, weights_}};
    options_.notice = [this](std::string_view text) { notices_.emplace_back(text); };
    settings_.sleep = [this](std::chrono::seconds time) {
      sleeps_.push_back(time.count());
      return absl::OkStatus();
    };
  }

  absl::StatusOr<fs::path> Get(const std::string& quant = "", const decltype(FetchOptions::progress)& progress = {}) {
    FetchOptions options = options_;
    if (progress) options.progress = progress;
    return Fetch({.repository = MockHub::kRepository, .quant = quant}, settings_, options);
  }

  absl::StatusOr<fs::path> GetNamed(std::string_view name) {
    return Fetch(Must(ParseModelName(name)), settings_, options_);
  }

  // Each as "FILE" or "FILE RANGE".
  std::vector<std::string> Downloads() {
    std::vector<std::string> downloads;
    for (const auto& visit : hub_.TakeVisits()) {
      if (!visit.file.empty()) downloads.push_back(Cat(visit.file, visit.range.empty() ? "" : " ", visit.range));
    }
    return downloads;
  }

  static inline const std::string weights_ = Weights();
  ScratchFolder scratch_;
  MockHub hub_;
  Settings settings_{.endpoint = hub_.endpoint(), .cache = scratch_.path() / "hub"};
  FetchOptions options_;
  std::vector<std::string> notices_;
  std::vector<int64_t> sleeps_;  // In seconds.
  const fs::path repository_ = settings_.cache / "models--acme--tiny";
  const fs::path snapshot_ = repository_ / "snapshots" / hub_.commit;
  const fs::path blob_ = repository_ / "blobs" / Sha256(weights_);
  const fs::path partial_ = Cat(blob_, ".incomplete");
};

}  // namespace gemcut::hub

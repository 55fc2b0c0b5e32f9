// What most tests need: status checks, scratch folders and the paths of test data.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// The message of a failed result, or "OK".
template <typename Result>
std::string ErrorOf(const Result& result) {
  return result.ok() ? "OK" : std::string(StatusOf(result).message());
}

// The value of a result that must not fail. Throws otherwise, which fails the test.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// A fresh folder, removed on destruction. Its name has a space and an accent, as users' folders do.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  // Writes a file, and the folders above it, and returns its path.
  std::filesystem::path Write(const std::filesystem::path& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

// A path under tests/fixtures.
std::filesystem::path Fixture(const std::filesystem::path& name);

// A path in the public test data beside the checkout, which may be absent.
std::filesystem::path SharedData(const std::filesystem::path& name);

}  // namespace gemcut

#define ASSERT_OK(...) ASSERT_EQ(::gemcut::ErrorOf(__VA_ARGS__), "OK")
#define EXPECT_OK(...) EXPECT_EQ(::gemcut::ErrorOf(__VA_ARGS__), "OK")

#define SKIP_WITHOUT_SHARED_DATA() \
  if (!std::filesystem::exists(::gemcut::SharedData("."))) GTEST_SKIP() << "../shared/data is absent"

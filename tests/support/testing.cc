#include "tests/support/testing.h"

#include <fstream>
#include <random>

namespace gemcut {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  do {
    path_ = fs::temp_directory_path() / Cat("gemcut tést ", std::random_device()());
  } while (!fs::create_directory(path_));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::Write(const fs::path& name, std::string_view contents) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

fs::path Fixture(const fs::path& name) { return fs::path(GEMCUT_SOURCE_DIR) / "tests/fixtures" / name; }

fs::path SharedData(const fs::path& name) { return fs::path(GEMCUT_SOURCE_DIR) / "../shared/data" / name; }

}  // namespace gemcut

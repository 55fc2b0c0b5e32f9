#include "tests/support/testing.h"

#include <cstdlib>
#include <fstream>

namespace gemcut {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "gemcut tést XXXXXX";
  GEMCUT_CHECK(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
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

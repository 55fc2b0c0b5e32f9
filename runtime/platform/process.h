// Running another program.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

struct ProcessEnd {
  int exit_status = 0;
  int signal = 0;  // The signal that killed it, or 0 if it exited.
};

// Runs `program`, with no shell, and waits for it to end. All its output goes to our stderr. Its input is a pipe that
// gives nothing, and closes when this process ends. An interrupt of this process is passed on to it.
absl::StatusOr<ProcessEnd> RunProgram(const std::filesystem::path& program, std::vector<std::string> arguments);

// For a program that RunProgram started: once its parent has gone, interrupts it, and ends it if that takes too long.
void EndWithParent();

}  // namespace gemcut

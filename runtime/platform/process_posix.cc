#include "runtime/platform/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): no header of macOS declares it.

namespace gemcut {
namespace {

absl::StatusOr<pid_t> Start(const std::filesystem::path& program, std::vector<std::string> arguments, int input) {
  arguments.insert(arguments.begin(), program.string());
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return FileError("run", program, error);
  return child;
}

}  // namespace

absl::StatusOr<ProcessEnd> RunProgram(const std::filesystem::path& program, std::vector<std::string> arguments) {
  std::signal(SIGCHLD, SIG_DFL);  // Were it inherited as ignored, the child's status would be thrown away.
  std::array<int, 2> ends;
  if (pipe(ends.data()) != 0) return FileError("run", program, errno);
  const absl::Cleanup closer = [&] { std::ranges::for_each(ends, close); };
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  ASSIGN_OR_RETURN(const pid_t child, Start(program, std::move(arguments), ends[0]));
  // A blocking wait would miss an interrupt that arrived just before it.
  for (bool passed_on = false;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    int status = 0;
    const pid_t ended = waitpid(child, &status, WNOHANG);
    if (ended < 0 && errno != EINTR) return FileError("wait for", program, errno);
    if (ended == child) {
      return WIFSIGNALED(status) ? ProcessEnd{.signal = WTERMSIG(status)}
                                 : ProcessEnd{.exit_status = WEXITSTATUS(status)};
    }
    if (!passed_on && !CheckInterrupt().ok()) passed_on = kill(child, SIGINT) == 0;
  }
}

void EndWithParent() {
  std::thread([] {
    for (char ignored = 0; read(STDIN_FILENO, &ignored, 1) < 0 && errno == EINTR;) continue;
    raise(SIGINT);
    std::this_thread::sleep_for(std::chrono::milliseconds(500));  // LLVM does not look for interrupts.
    _exit(EXIT_FAILURE);
  }).detach();
}

}  // namespace gemcut

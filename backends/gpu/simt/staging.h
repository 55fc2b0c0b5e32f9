// The main loop of every tiled kernel: threads copy a step's operands into shared memory, and then all multiply them.
#pragma once

#include <functional>

#include "backends/gpu/simt/workgroup.h"

namespace gemcut::gpu {

class Staging {
 public:
  // Two stages make a software pipeline: the next step's words are fetched into registers during this step's products.
  Staging(Workgroup& workgroup, int stages) : workgroup_(workgroup), stages_(stages) {}

  // What one thread copies in each step. Fetching only loads, and storing does any unpacking.
  struct Copy {
    std::function<Vals(Val step)> fetch;
    std::function<void(Val step, llvm::ArrayRef<Val> words)> store;
  };

  // Adds `count` copies of `words` words each. They go to the threads that the earlier ones left idle, if those are
  // enough. `plan` runs before the loop, so what it computes is computed once.
  void Add(int count, int words, llvm::function_ref<Copy(Val index)> plan);

  // Every thread must get here. The first step may be fetched even if there are none.
  Vals Loop(Val begin, Val end, int stride, const Vals& sums,
            llvm::function_ref<Vals(Val step, Vals sums)> multiply) const;

 private:
  struct Task {
    std::optional<Val> is_own;  // Absent if every thread has one.
    int words;
    Copy copy;
  };
  // Tasks for different threads, which can share registers.
  struct Round {
    std::vector<Task> tasks;
    int threads = 0, words = 0;
  };

  Vals Fetch(Val step) const;
  void ForEachTask(llvm::function_ref<void(const Task& task, int first_word)> body) const;

  Workgroup& workgroup_;
  int stages_;
  std::vector<Round> rounds_;
};

}  // namespace gemcut::gpu

#include "backends/gpu/simt/staging.h"

namespace gemcut::gpu {

void Staging::Add(int count, int words, llvm::function_ref<Copy(Val index)> plan) {
  const int threads = workgroup_.threads();
  for (int done = 0; done < count; done += threads) {
    const int taken = std::min(count - done, threads);
    if (rounds_.empty() || rounds_.back().threads + taken > threads) rounds_.emplace_back();
    Round& round = rounds_.back();
    Task task = {.words = words};
    Val index = workgroup_.thread() - round.threads;
    if (taken != threads) {
      const Val not_before = index >= 0;
      task.is_own = not_before & (index < taken);
      index = Select(*task.is_own, index, 0);
    }
    task.copy = plan(index + done);
    round.tasks.push_back(std::move(task));
    round.threads += taken;
    round.words = std::max(round.words, words);
  }
}

Vals Staging::Fetch(Val step) const {
  Vals all;
  for (const Round& round : rounds_) {
    Vals words(round.words, I32(0));
    for (const Task& task : round.tasks) {
      const auto fetch = [&] {
        Vals fetched = task.copy.fetch(step);
        GEMCUT_CHECK(std::ssize(fetched) == task.words);
        return fetched;
      };
      const Vals others(words.begin(), words.begin() + task.words);
      llvm::copy(task.is_own ? IfElse(*task.is_own, fetch, others) : fetch(), words.begin());
    }
    llvm::append_range(all, words);
  }
  return all;
}

void Staging::ForEachTask(llvm::function_ref<void(const Task& task, int first_word)> body) const {
  int first_word = 0;
  for (const Round& round : rounds_) {
    for (const Task& task : round.tasks) {
      task.is_own ? If(*task.is_own, [&] { body(task, first_word); }) : body(task, first_word);
    }
    first_word += round.words;
  }
}

Vals Staging::Loop(Val begin, Val end, int stride, const Vals& sums,
                   llvm::function_ref<Vals(Val step, Vals sums)> multiply) const {
  const bool prefetches = stages_ == 2;
  Vals initial = sums;
  if (prefetches) llvm::append_range(initial, Fetch(I32(begin)));
  Vals results = Fold("step", begin, end, stride, initial, [&](Val step, const Vals& carried) {
    const llvm::ArrayRef<Val> fetched = llvm::ArrayRef(carried).drop_front(sums.size());
    ForEachTask([&](const Task& task, int first_word) {
      task.copy.store(step, prefetches ? fetched.slice(first_word, task.words).vec() : task.copy.fetch(step));
    });
    workgroup_.Barrier();
    const Val following = step + stride;
    const Vals next = prefetches ? Fetch(Select(following < end, following, step)) : Vals();
    Vals more = multiply(step, llvm::ArrayRef(carried).take_front(sums.size()));
    workgroup_.Barrier();
    llvm::append_range(more, next);
    return more;
  });
  results.resize(sums.size());
  return results;
}

}  // namespace gemcut::gpu

// A thread that repeats something for as long as there has been recent use, and otherwise sleeps.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace gemcut::metal {

class Heartbeat {
 public:
  // After each use, `beat` is called `beats` times, a period apart, and then `rest` once. Both run on the thread.
  Heartbeat(std::chrono::milliseconds period, int beats, std::function<void()> beat, std::function<void()> rest);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  // Calls `rest` if it is still due.
  ~Heartbeat();

  // Starts the count of beats again. It never waits for a beat.
  void NoteUse();

 private:
  void Run();

  std::chrono::milliseconds period_;
  int beats_;
  std::function<void()> beat_, rest_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int beats_left_ = 0;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace gemcut::metal

// What a device makes and commands use.
#pragma once

#include "tests/gpus/metal/kernel.h"

namespace gemcut::test_metal {

struct Buffer : Object {
  Word Receive(const Message& message) override;
  void Die() override;

  std::span<std::byte> bytes;
  bool is_file = false;  // A file is mapped read-only.
};

struct Pipeline : Object {
  Word Receive(const Message& message) override;

  Kernel kernel;
  Word most_threads = 0;
};

Object* NewQueue();
bool HasRunCommands();

Object* NewResidencySet();

// Adds a line to $TEST_GPU_LOG.
void Log(const std::string& json);

}  // namespace gemcut::test_metal

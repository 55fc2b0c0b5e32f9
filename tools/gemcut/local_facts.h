// Describes the models on this machine to a server's clients, without compiling them.
#pragma once

#include <map>
#include <mutex>

#include "runtime/service/model_facts.h"
#include "tools/gemcut/local_models.h"

namespace gemcut::cli {

// Safe to use from several threads. It reads each model's headers once.
class LocalFacts {
 public:
  // A model that cannot be read has no capabilities.
  service::ModelFacts Of(const LocalModel& model);

 private:
  std::mutex mutex_;
  std::map<std::filesystem::path, service::ModelFacts> known_;
};

}  // namespace gemcut::cli

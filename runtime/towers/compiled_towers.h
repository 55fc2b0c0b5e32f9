// The Towers that run those of an artifact.
#pragma once

#include <memory>

#include "runtime/artifact/artifact.h"
#include "runtime/executor/step_options.h"
#include "runtime/towers/towers.h"

namespace gemcut {

// What an Executor needs to run any piece through a tower's own artifact.
StepOptions TowerOptions(const schema::TowerT& tower, std::shared_ptr<ThreadPool> pool, DeviceOptions devices);

// Each tower is read, checked and loaded only when it is first needed. Between media, only its weights take memory.
std::unique_ptr<Towers> TowersOf(std::shared_ptr<const Artifact> artifact, std::shared_ptr<ThreadPool> pool,
                                 DeviceOptions devices);

}  // namespace gemcut

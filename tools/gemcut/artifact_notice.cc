#include "tools/gemcut/artifact_notice.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runtime/artifact/defaults.h"
#include "runtime/artifact/entry_points.h"
#include "runtime/platform/sizes.h"
#include "tools/debug/inspect/defaults.h"
#include "tools/gemcut/console.h"

namespace gemcut::cli {
namespace {

// "a", "a and b" or "a, b and c".
std::string InWords(const std::vector<std::string>& items) {
  if (items.size() < 2) return absl::StrJoin(items, "");
  return Cat(absl::StrJoin(items.begin(), items.end() - 1, ", "), " and ", items.back());
}

// The processors that a device's targets have kernels for, as in "Arm CPUs (neon-i8mm, neon)".
std::vector<std::string> ProcessorsFor(const schema::Manifest& manifest, const std::string& device) {
  std::vector<std::string> processors;
  for (const auto& [architecture, title] : {std::pair("x86_64", "x86-64"), std::pair("aarch64", "Arm")}) {
    std::vector<std::string> names;
    for (const schema::Target* target : *manifest.targets()) {
      if (target->device()->str() != device || target->architecture()->str() != architecture) continue;
      names.push_back(target->name()->str());
    }
    if (!names.empty()) processors.push_back(Cat(title, " CPUs (", absl::StrJoin(names, ", "), ")"));
  }
  return processors;
}

std::vector<std::string> MachinesFor(const schema::Manifest& manifest) {
  std::vector<std::string> devices, machines;
  for (const schema::Target* target : *manifest.targets()) {
    const std::string device = target->device()->str();
    if (std::ranges::count(devices, device) != 0) continue;
    devices.push_back(device);
    const std::vector<std::string> processors = ProcessorsFor(manifest, device);
    if (device == "cpu") {
      machines.insert(machines.end(), processors.begin(), processors.end());
      continue;
    }
    std::string& gpus = machines.emplace_back(device == "metal" ? "Apple GPUs" : "Vulkan GPUs");
    if (processors.empty()) continue;
    gpus += Cat(" that offload to ",
                processors == ProcessorsFor(manifest, "cpu") ? "the CPU" : absl::StrJoin(processors, " or "));
  }
  return machines;
}

}  // namespace

void NoticeArtifact(const Artifact& artifact) {
  const schema::Manifest& manifest = artifact.manifest();
  Notice(Cat(artifact.path(), " takes ", FormatBytes(artifact.size()),
             manifest.repackers() == nullptr ? "" : ", with one copy of the weights", ", and runs on ",
             InWords(MachinesFor(manifest))));
  std::vector<std::string> media;
  for (const schema::Tower* tower : OrEmpty(manifest.towers())) {
    media.push_back(Cat(tower->modality() == schema::Modality::Image ? "images" : "audio", " (",
                        FormatBytes(tower->artifact()->size()), ")"));
  }
  if (!media.empty()) Notice(Cat("it has ", media.size() == 1 ? "a tower" : "towers", " for ", InWords(media)));
  if (manifest.why_no_towers() != nullptr) Notice(Cat("it lacks a tower: ", manifest.why_no_towers()->str()));
  const schema::DefaultsT defaults = DefaultsOf(manifest);
  std::vector<std::string> stored;
  if (!defaults.system_prompt.empty()) stored.emplace_back("a system prompt");
  if (!defaults.chat_template.empty()) stored.emplace_back("a chat template");
  if (const std::string flags = inspect::SamplingFlagsOf(defaults); !flags.empty()) stored.push_back(flags);
  if (!stored.empty()) Notice(Cat("it stores ", InWords(stored)));
}

}  // namespace gemcut::cli

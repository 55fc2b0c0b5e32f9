// A Vulkan layer that writes what the driver's compiler made of each compute shader, and each dispatch that is
// recorded. $STATISTICS_FOLDER gets log.jsonl, and each pipeline's listings as NUMBER.txt. Pipelines are numbered as
// they are made.
#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "tests/gpus/layer/layer.h"

namespace gemcut::test_layer {
namespace {

struct Statistics {
  Statistics() : folder(std::getenv("STATISTICS_FOLDER")) {
    std::filesystem::create_directories(folder);
    log.open(folder / "log.jsonl");
    log << std::unitbuf;
  }

  std::mutex mutex;  // llama.cpp makes pipelines on several threads.
  std::filesystem::path folder;
  std::ofstream log;
  std::map<VkPipeline, int> numbers;
  int pipelines = 0, bound = 0;
  std::vector<uint32_t> constants;
};

// Never destroyed, as a program may use Vulkan while it exits.
Statistics& State() {
  static Statistics& state = *new Statistics;
  return state;
}

// Adds the extension that gives statistics, and its feature.
VkResult CreateDeviceWithStatistics(VkPhysicalDevice adapter, const VkDeviceCreateInfo* asked,
                                    const VkAllocationCallbacks* allocator, VkDevice* made) {
  constexpr std::string_view kExtension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
  std::vector extensions(asked->ppEnabledExtensionNames, asked->ppEnabledExtensionNames + asked->enabledExtensionCount);
  if (std::ranges::count(extensions, kExtension) == 0)
    extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  VkDeviceCreateInfo info = *asked;
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      .pNext = const_cast<void*>(info.pNext),
      .pipelineExecutableInfo = VK_TRUE};
  if (Find<decltype(feature)>(feature.pNext, feature.sType) == nullptr) info.pNext = &feature;
  return CreateDeviceBelow(adapter, &info, allocator, made);
}
INTERCEPT(vkCreateDevice, CreateDeviceWithStatistics);

void WriteStatistics(VkDevice device, const VkPipelineExecutableInfoKHR& executable, std::ostream& out) {
  const auto get = BELOW(vkGetPipelineExecutableStatisticsKHR);
  uint32_t count = 0;
  get(device, &executable, &count, nullptr);
  std::vector<VkPipelineExecutableStatisticKHR> all(count,
                                                    {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  get(device, &executable, &count, all.data());
  for (const VkPipelineExecutableStatisticKHR& one : all) {
    if (one.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR) {
      out << ", " << std::quoted(one.name) << ": " << one.value.u64;
    }
  }
}

// Vulkan needs three calls: for the count, the sizes and the text.
void WriteListings(VkDevice device, const VkPipelineExecutableInfoKHR& executable, std::ostream&& out) {
  const auto get = BELOW(vkGetPipelineExecutableInternalRepresentationsKHR);
  uint32_t count = 0;
  get(device, &executable, &count, nullptr);
  std::vector<VkPipelineExecutableInternalRepresentationKHR> all(
      count, {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR});
  get(device, &executable, &count, all.data());
  std::vector<std::string> texts(count);
  for (uint32_t i = 0; i < count; ++i) {
    texts[i].resize(all[i].dataSize);
    all[i].pData = texts[i].data();
  }
  get(device, &executable, &count, all.data());
  for (uint32_t i = 0; i < count; ++i) out << "=== " << all[i].name << "\n" << texts[i].c_str() << "\n";
}

VkResult CreateComputePipelines(VkDevice device, VkPipelineCache /*cache*/, uint32_t count,
                                const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* allocator,
                                VkPipeline* made) {
  for (uint32_t i = 0; i < count; ++i) {
    VkComputePipelineCreateInfo info = infos[i];
    info.flags |=
        VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    const VkResult result = BELOW(vkCreateComputePipelines)(device, VK_NULL_HANDLE, 1, &info, allocator, &made[i]);
    if (result != VK_SUCCESS) return result;

    Statistics& state = State();
    const std::scoped_lock lock(state.mutex);
    const int number = state.numbers[made[i]] = state.pipelines++;
    const VkPipelineExecutableInfoKHR executable = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                                    .pipeline = made[i]};
    state.log << "{\"pipeline\": " << number;
    WriteStatistics(device, executable, state.log);
    state.log << "}\n";
    WriteListings(device, executable, std::ofstream(state.folder / (std::to_string(number) + ".txt")));
  }
  return VK_SUCCESS;
}
INTERCEPT(vkCreateComputePipelines, CreateComputePipelines);

VkResult SetObjectName(VkDevice /*device*/, const VkDebugUtilsObjectNameInfoEXT* info) {
  if (info->objectType != VK_OBJECT_TYPE_PIPELINE) return VK_SUCCESS;
  const std::scoped_lock lock(State().mutex);
  State().log << "{\"pipeline\": " << State().numbers.at(std::bit_cast<VkPipeline>(info->objectHandle))
              << ", \"name\": " << std::quoted(info->pObjectName) << "}\n";
  return VK_SUCCESS;
}
INTERCEPT(vkSetDebugUtilsObjectNameEXT, SetObjectName);

// One thread records the commands.
void BindPipeline(VkCommandBuffer /*commands*/, VkPipelineBindPoint /*point*/, VkPipeline pipeline) {
  State().bound = State().numbers.at(pipeline);
}
INTERCEPT(vkCmdBindPipeline, BindPipeline);

void PushConstants(VkCommandBuffer /*commands*/, VkPipelineLayout /*layout*/, VkShaderStageFlags /*stages*/,
                   uint32_t /*offset*/, uint32_t size, const void* values) {
  const auto* words = static_cast<const uint32_t*>(values);
  const size_t count = size / sizeof *words;
  State().constants.assign(words, words + count);
}
INTERCEPT(vkCmdPushConstants, PushConstants);

void Dispatch(VkCommandBuffer /*commands*/, uint32_t x, uint32_t y, uint32_t z) {
  Statistics& state = State();
  state.log << "{\"dispatch\": " << state.bound << ", \"workgroups\": " << x * y * z << ", \"constants\": [";
  for (const char* separator = ""; const uint32_t word : state.constants)
    state.log << std::exchange(separator, ", ") << word;
  state.log << "]}\n";
}
INTERCEPT(vkCmdDispatch, Dispatch);

}  // namespace
}  // namespace gemcut::test_layer

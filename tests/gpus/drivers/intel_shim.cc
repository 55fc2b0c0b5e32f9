// Answers as much of the i915 kernel driver as Mesa's ANV needs to start and compile shaders, once it is preloaded.
// Debian's mesa-drm-shim has this for other makers, but not for Intel. Buffers are holes in one file in memory.
// $INTEL_SHIM_DEVICE is the chip's PCI id, in hexadecimal.
#include <i915_drm.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

constexpr uint64_t kBufferSpacing = uint64_t{1} << 32;  // A buffer's offset in the file is its handle times this.
constexpr std::string_view kName = "i915";

std::atomic<uint32_t> handles = 1;

drmDevicePtr Device() {
  static std::string node = [] {
    const int file = memfd_create("intel", 0);
    if (ftruncate(file, kBufferSpacing << 20) != 0) std::abort();
    return "/proc/self/fd/" + std::to_string(file);
  }();
  static char* nodes[DRM_NODE_MAX] = {node.data(), node.data(), node.data()};
  static drmPciBusInfo bus = {};
  static const char* id = std::getenv("INTEL_SHIM_DEVICE");
  static drmPciDeviceInfo chip = {
      .vendor_id = 0x8086, .device_id = static_cast<uint16_t>(std::strtol(id != nullptr ? id : "0", nullptr, 16))};
  static drmDevice device = {nodes, 1 << DRM_NODE_RENDER, DRM_BUS_PCI, {&bus}, {&chip}};
  return &device;
}

// Gives the length of a reply and, if there is room, the reply: a header and then its items.
template <typename Header, typename Items>
void Reply(drm_i915_query_item& query, const Header& header, const Items& items) {
  const bool has_room = query.length != 0;
  query.length = sizeof header + sizeof items;
  if (!has_room) return;
  auto* reply = std::bit_cast<char*>(query.data_ptr);
  std::memcpy(reply, &header, sizeof header);
  std::memcpy(reply + sizeof header, &items, sizeof items);
}

void Answer(drm_i915_query_item& query) {
  constexpr uint64_t kMemory = uint64_t{16} << 30;
  switch (query.query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO:
    case DRM_I915_QUERY_GEOMETRY_SUBSLICES: {
      const uint8_t masks[] = {1, 0x0F, 0xFF, 0, 0xFF, 0, 0xFF, 0, 0xFF, 0};  // One slice, of 4 subslices of 8 units.
      const drm_i915_query_topology_info topology = {.max_slices = 1,
                                                     .max_subslices = 4,
                                                     .max_eus_per_subslice = 16,
                                                     .subslice_offset = 1,
                                                     .subslice_stride = 1,
                                                     .eu_offset = 2,
                                                     .eu_stride = 2};
      return Reply(query, topology, masks);
    }
    case DRM_I915_QUERY_ENGINE_INFO:
      return Reply(query, drm_i915_query_engine_info{.num_engines = 1}, drm_i915_engine_info{});
    case DRM_I915_QUERY_MEMORY_REGIONS:
      return Reply(query, drm_i915_query_memory_regions{.num_regions = 1},
                   drm_i915_memory_region_info{.probed_size = kMemory, .unallocated_size = kMemory});
    default:
      query.length = -EINVAL;
  }
}

int Answer(unsigned number, void* argument) {
  switch (number) {
    case _IOC_NR(DRM_IOCTL_VERSION): {
      auto& version = *static_cast<drm_version*>(argument);
      for (char* text : {version.name, version.date, version.desc}) {
        if (text != nullptr) kName.copy(text, kName.size());
      }
      version.name_len = version.date_len = version.desc_len = kName.size();
      return 0;
    }
    case _IOC_NR(DRM_IOCTL_GET_CAP):
      static_cast<drm_get_cap*>(argument)->value = 1;
      return 0;
    case _IOC_NR(DRM_IOCTL_I915_GETPARAM):
      *static_cast<drm_i915_getparam*>(argument)->value = 4;  // Reads as true, or as a recent enough version.
      return 0;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT):  // Its struct has the same first fields.
      static_cast<drm_i915_gem_create*>(argument)->handle = handles++;
      return 0;
    case _IOC_NR(DRM_IOCTL_I915_GEM_USERPTR):
      static_cast<drm_i915_gem_userptr*>(argument)->handle = handles++;
      return 0;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE):
      static_cast<drm_syncobj_create*>(argument)->handle = 1;
      return 0;
    case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET): {
      auto& map = *static_cast<drm_i915_gem_mmap_offset*>(argument);
      map.offset = map.handle * kBufferSpacing;
      return 0;
    }
    case _IOC_NR(DRM_IOCTL_I915_QUERY):
      Answer(*std::bit_cast<drm_i915_query_item*>(static_cast<drm_i915_query*>(argument)->items_ptr));
      return 0;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM):
      static_cast<drm_i915_gem_context_param*>(argument)->value = uint64_t{1} << 48;  // The size of the address space.
      return 0;
    default:
      return 0;
  }
}

}  // namespace

extern "C" {

int drmGetDevices2(uint32_t /*flags*/, drmDevicePtr devices[], int room) {
  if (devices != nullptr && room > 0) devices[0] = Device();
  return 1;
}

int drmGetDevice2(int /*file*/, uint32_t /*flags*/, drmDevicePtr* device) {
  *device = Device();
  return 0;
}

void drmFreeDevice(drmDevicePtr* /*device*/) {}
void drmFreeDevices(drmDevicePtr /*devices*/[], int /*count*/) {}

int ioctl(int file, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (_IOC_TYPE(request) == DRM_IOCTL_BASE) return Answer(_IOC_NR(request), argument);
  return static_cast<int>(syscall(SYS_ioctl, file, request, argument));
}

}  // extern "C"

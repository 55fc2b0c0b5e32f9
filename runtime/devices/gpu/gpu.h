// What the runtime needs of a GPU, whichever API drives it.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "runtime/artifact/format.h"

namespace gemcut {

// No GPU needs a binding's offset to be aligned to more than this.
inline constexpr int64_t kGpuAlignment = 256;

struct GpuTraits {
  enum class Kind { kDiscrete, kIntegrated, kSoftware };  // The best first.

  std::string api;  // As in a target's `device`.
  int number = 0;
  std::string name, driver;
  Kind kind = Kind::kSoftware;
  std::string obstacle;  // Why gemcut cannot use it. Empty if it can.

  int64_t memory = 0, free_memory = 0;
  int64_t max_binding = 0, max_allocation = 0;  // Bytes.
  int64_t max_bindings = 0, max_threads = 0, shared_bytes = 0;
  int64_t max_workgroups = 0;  // Along one axis.
  int64_t max_keys = 0;        // The most that a row may attend to before a known bug of the driver. 0 for any.
  bool has_clock = false;      // For GpuTimestamp.
  bool maps_files = false;     // See Gpu::Wrap.

  // The sizes that a shader's subgroups can be pinned to, and the one to use where any will do. 0 if there are none.
  int least_subgroup = 0, most_subgroup = 0, subgroup = 0;
  bool integer_dot = false;  // In hardware.
  std::vector<schema::MatrixShape> matrices;

  std::string id() const { return Cat(api, ":", number); }
  std::string label() const { return Cat(id(), " (", name, ")"); }
  // Keys the files that record what was measured on this model of GPU with this driver.
  std::string cache_key() const { return Cat(api, "\n", name, "\n", driver); }
};

class GpuBuffer {
 public:
  enum class Place { kDevice, kHost };

  virtual ~GpuBuffer() = default;
  virtual std::byte* mapped() const = 0;  // Only if it is on the host.
};

struct GpuRange {
  const GpuBuffer* buffer = nullptr;
  int64_t offset = 0, size = 0;

  GpuRange Part(int64_t skipped, int64_t bytes) const { return {buffer, offset + skipped, bytes}; }
  bool Overlaps(const GpuRange& other) const {
    return buffer == other.buffer && offset < other.offset + other.size && other.offset < offset + size;
  }
};

struct GpuLaunch {
  const schema::Shader* shader;
  std::vector<GpuRange> bindings;  // One for each of the shader's.
  LaunchConstants constants;
  int64_t blocks, items;  // Workgroups along x and y.
};

struct GpuCopy {
  GpuRange from, to;
};

// Orders all the commands before it, in this submission or an earlier one, before all the later ones.
struct GpuBarrier {
  bool for_host = false;  // Also before the host's reading.
};

// Notes the time at which all the commands before it are done.
struct GpuTimestamp {};

using GpuCommand = std::variant<GpuLaunch, GpuCopy, GpuBarrier, GpuTimestamp>;

// Commands that can be submitted again and again. It must not be destroyed while it runs.
class GpuSubmission {
 public:
  virtual ~GpuSubmission() = default;
  virtual absl::Status Start() = 0;
  // Has a deadline. Once a GPU is lost, everything on it fails.
  virtual absl::Status Finish() = 0;

  // Once it has finished: the seconds on the GPU's clock at each of its timestamps.
  virtual absl::StatusOr<std::vector<double>> Times() { Bug("this GPU has no clock"); }
};

// Not thread-safe. It must outlive its buffers and submissions.
class Gpu {
 public:
  virtual ~Gpu() = default;
  virtual absl::StatusOr<std::unique_ptr<GpuBuffer>> Allocate(int64_t bytes, GpuBuffer::Place place) = 0;
  // Makes a buffer over bytes of a mapped file, aligned at both ends to kSectionAlignment. It needs `maps_files`.
  virtual absl::StatusOr<std::unique_ptr<GpuBuffer>> Wrap(Bytes /*mapped*/) { Bug("this GPU cannot map a file"); }
  virtual absl::StatusOr<std::unique_ptr<GpuSubmission>> Record(std::span<const GpuCommand> commands) = 0;
};

}  // namespace gemcut

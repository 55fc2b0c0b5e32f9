// The device, with its buffers, libraries and pipelines.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <set>

#include "tests/gpus/metal/resources.h"

namespace gemcut::test_metal {
namespace {

constexpr Word kApplePage = 16384;
Word allocated = 0, allocations = 0;

Word MaxBuffer() { return Setting("allocation").value_or(Word{4} << 30); }
Word MaxShared() { return Setting("shared").value_or(32768); }

struct CompileOptions : Object {
  Word Receive(const Message& m) override {
    if (m.selector == "setFastMathEnabled:") return fast_math = m.Flag(0) || Setting("plant_fast_math");
    return m.selector == "setLanguageVersion:" ? version = m.registers[0] : Unknown(m);
  }
  bool fast_math = true;
  Word version = 0;
};

struct Function : Object {
  Kernel kernel;
};

struct Library : Object {
  Word Receive(const Message& m) override {
    if (m.selector != "newFunctionWithName:") return Unknown(m);
    if (Argument<String>(m, 0).text != kernel.name) return 0;
    auto* function = new Function;
    function->kernel = kernel;
    return Give(function);
  }
  Kernel kernel;
};

struct PipelineDescriptor : Object {
  Word Receive(const Message& m) override {
    if (m.selector == "setMaxTotalThreadsPerThreadgroup:") return most_threads = m.registers[0];
    if (m.selector == "setComputeFunction:") {
      function = Held(Argument<Function>(m, 0));
    } else if (m.selector == "setBinaryArchives:") {
      archives = Held(Argument<Array>(m, 0));
    } else {
      Unknown(m);
    }
    return 0;
  }
  void Die() override {
    function = {};
    archives = {};
  }
  const Kernel& kernel() const {
    Require(function.get() != nullptr, "a pipeline has no function");
    return function->kernel;
  }

  Held<Function> function;
  Held<Array> archives;
  Word most_threads = 1024;
};

struct ArchiveDescriptor : Object {
  Word Receive(const Message& m) override {
    if (m.selector != "setUrl:") return Unknown(m);
    path = Argument<Url>(m, 0).text;
    return 0;
  }
  std::string path;
};

// Its file lists the checksums of its kernels.
struct Archive : Object {
  Word Receive(const Message& m) override {
    if (m.selector == "addComputePipelineFunctionsWithDescriptor:error:") {
      kernels.insert(Argument<PipelineDescriptor>(m, 0).kernel().checksum);
      Log(R"({"compiled":true})");
      return 1;
    }
    if (m.selector != "serializeToURL:error:") return Unknown(m);
    std::ofstream file(Argument<Url>(m, 0).text);
    for (const Word kernel : kernels) file << kernel << '\n';
    return file.good() ? 1 : Fail(m, 1, "the archive cannot be written");
  }
  std::set<Word> kernels;
};

// Metal zeroes new buffers. These are filled with NaNs, to catch code that relies on that.
Word NewBuffer(Word size, Word options, std::byte* file) {
  Require(options == 0, "a buffer is not shared, or its hazards are not tracked");
  Require(size != 0 && size <= MaxBuffer(), "a buffer is empty, or past maxBufferLength");
  if (IsPast("full_after", ++allocations)) return 0;
  auto* buffer = new Buffer;
  buffer->is_file = file != nullptr;
  buffer->bytes = {buffer->is_file
                       ? file
                       : static_cast<std::byte*>(std::aligned_alloc(kApplePage, size + kApplePage - size % kApplePage)),
                   size};
  if (!buffer->is_file) std::memset(buffer->bytes.data(), Setting("idle") ? 0 : 0xFF, size);
  allocated += size;
  Log(std::string(R"({")") + (buffer->is_file ? "mapped" : "allocated") + R"(":)" + std::to_string(size) + "}");
  return Give(buffer);
}

// This machine may map a file at a multiple of its own, smaller pages.
Word WrapBuffer(const Message& m) {
  const Word address = m.registers[0] + Setting("plant_misaligned_buffer").value_or(0) * 64;
  Require(address % getpagesize() == 0 && m.registers[1] % kApplePage == 0,
          "a buffer that is not copied must be whole pages");
  Require(msync(m.Pointer<void>(0), m.registers[1], MS_ASYNC) == 0, "a buffer reaches past its mapping");
  Require(m.registers[3] == 0, "a deallocator is not a block");
  return NewBuffer(m.registers[1], m.registers[2], m.Pointer<std::byte>(0));
}

Word NewLibrary(const Message& m) {
  const auto& options = Argument<CompileOptions>(m, 1);
  Require(options.version == 3 << 16, "the language is not Metal 3.0");
  Kernel kernel;
  if (const std::string error = Compile(Argument<String>(m, 0).text, options.fast_math, kernel); !error.empty())
    return Fail(m, 2, error);
  auto* library = new Library;
  library->kernel = kernel;
  return Give(library);
}

Word NewArchive(const Message& m) {
  std::set<Word> kernels;
  if (const std::string& path = Argument<ArchiveDescriptor>(m, 0).path; !path.empty()) {
    std::ifstream file(path);
    for (Word kernel = 0; file >> kernel;) kernels.insert(kernel);
    if (!file.eof()) return Fail(m, 1, "the file is no archive");
  }
  auto* archive = new Archive;
  archive->kernels = kernels;
  return Give(archive);
}

Word NewPipeline(const Message& m) {
  constexpr Word kFailOnMiss = 4;
  const auto& wish = Argument<PipelineDescriptor>(m, 0);
  Require(wish.most_threads <= 1024, "a threadgroup may have at most 1024 threads");
  if (wish.kernel().shared_memory.size() > MaxShared() + 16)
    return Fail(m, 3, "threadgroup memory exceeds the maximum");
  const auto* archive = wish.archives.get() == nullptr ? nullptr : dynamic_cast<Archive*>(wish.archives->item.get());
  if (m.registers[1] == kFailOnMiss && (archive == nullptr || !archive->kernels.contains(wish.kernel().checksum))) {
    return Fail(m, 3, "the pipeline is in no archive");
  }
  auto* pipeline = new Pipeline;
  pipeline->kernel = wish.kernel();
  pipeline->most_threads = wish.most_threads;
  return Give(pipeline);
}

// An M1 is Apple7. A virtual machine's GPU is Apple5 and Mac2.
bool HasFamily(Word family) {
  if (family == 2002) return !Setting("no_subgroups");
  return family > 1000 && family <= (Setting("no_matrices") || Setting("no_subgroups") ? 1005 : 1007);
}

struct ResidencySetDescriptor : Object {};

Word NewResidencySetFor(const Message& m) {
  Argument<ResidencySetDescriptor>(m, 0);
  Require(HasFamily(1006), "the device does not support residency sets");
  return Setting("refuses_residency") ? Fail(m, 1, "there are too many sets") : Give(NewResidencySet());
}

struct Device : Object {
  Word Receive(const Message& m) override {
    if (m.selector == "name") return Autorelease(new String("Stand-in"));
    if (m.selector == "hasUnifiedMemory") return Setting("intel") ? 0 : 1;
    if (m.selector == "supportsFamily:") return HasFamily(m.registers[0]) ? 1 : 0;
    if (m.selector == "recommendedMaxWorkingSetSize") return Setting("heap").value_or(Word{8} << 30);
    if (m.selector == "currentAllocatedSize") return allocated;
    if (m.selector == "maxBufferLength") return MaxBuffer();
    if (m.selector == "maxThreadgroupMemoryLength") return MaxShared();
    if (m.selector == "newCommandQueue") return Give(NewQueue());
    if (m.selector == "newBufferWithLength:options:") return NewBuffer(m.registers[0], m.registers[1], nullptr);
    if (m.selector == "newBufferWithBytesNoCopy:length:options:deallocator:") return WrapBuffer(m);
    if (m.selector == "newLibraryWithSource:options:error:") return NewLibrary(m);
    if (m.selector == "newResidencySetWithDescriptor:error:") return NewResidencySetFor(m);
    if (m.selector == "newBinaryArchiveWithDescriptor:error:") return NewArchive(m);
    if (m.selector == "newComputePipelineStateWithDescriptor:options:reflection:error:") return NewPipeline(m);
    return Unknown(m);
  }
};

}  // namespace

void Log(const std::string& json) {
  if (const char* log = std::getenv("TEST_GPU_LOG")) std::ofstream(log, std::ios::app) << json << '\n';
}

Word Buffer::Receive(const Message& m) {
  return m.selector == "contents" ? std::bit_cast<Word>(bytes.data()) : Unknown(m);
}

void Buffer::Die() {
  allocated -= bytes.size();
  Require(!is_file || msync(bytes.data(), bytes.size(), MS_ASYNC) == 0,
          "a file was unmapped before its buffer was released");
  if (!is_file) std::free(bytes.data());
}

Word Pipeline::Receive(const Message& m) {
  if (m.selector == "threadExecutionWidth") return Setting("simd_width").value_or(kSimdWidth);
  return m.selector == "maxTotalThreadsPerThreadgroup" ? most_threads : Unknown(m);
}

Object* NewOfClass(std::string_view name) {
  if (name == "MTLCompileOptions") return new CompileOptions;
  if (name == "MTLComputePipelineDescriptor") return new PipelineDescriptor;
  if (name == "MTLResidencySetDescriptor") return new ResidencySetDescriptor;
  return name == "MTLBinaryArchiveDescriptor" ? new ArchiveDescriptor : nullptr;
}

extern "C" Object* MTLCopyAllDevices() {
  auto* device = new Device;
  auto* all = new Array(*device);
  device->Release();
  return all;
}

}  // namespace gemcut::test_metal

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/gpus/metal/kernel.h"

namespace gemcut::test_metal {
namespace {

namespace fs = std::filesystem;

const std::map<std::string, std::string> kBuiltIns = {
    {"threadgroup_position_in_grid", "uint3(given[31], given[32], given[33])"},
    {"thread_index_in_simdgroup", "given[34] % 32"},
    {"simdgroup_index_in_threadgroup", "given[34] / 32"},
};

std::string Read(const fs::path& file) { return (std::ostringstream() << std::ifstream(file).rdbuf()).str(); }

// What is passed for a parameter, such as "device uint* x [[buffer(2)]]". Empty if Metal has no such parameter.
std::string ArgumentFor(const std::string& parameter, Kernel& kernel) {
  const size_t open = parameter.find("[[");
  const std::string attribute = parameter.substr(open + 2, parameter.find("]]") - open - 2);
  if (kBuiltIns.contains(attribute)) return kBuiltIns.at(attribute);
  const size_t mark = parameter.find_first_of("&*");
  const std::string type = parameter.substr(0, mark);
  const bool has_space = type.find("device ") != std::string::npos || type.find("constant ") != std::string::npos;
  if (!attribute.starts_with("buffer(") || mark == std::string::npos || !has_space) return "";
  const Word slot = std::stoul(attribute.substr(attribute.find('(') + 1));
  for (const Kernel::Parameter& other : kernel.buffers) {
    if (other.slot == slot) return "";
  }
  kernel.buffers.push_back({slot, type.find("const") == std::string::npos});
  return slot < kBufferSlots ? (parameter[mark] == '&' ? "*(" : "(") + type + "*)given[" + std::to_string(slot) + "]"
                             : "";
}

// The kernel's threadgroup arrays are all the zeroed data that its library has, but for a marker that keeps it from
// having none.
std::string AddCaller(std::string& source, Kernel& kernel) {
  constexpr std::string_view kStart = "kernel void ";
  const size_t start = source.find(kStart);
  if (start == std::string::npos) return "there is no kernel";
  size_t at = source.find('(', start);
  kernel.name = source.substr(start + kStart.size(), at - start - kStart.size());
  std::string call = kernel.name;
  for (char before = '('; before != ')'; before = source[at]) {
    const size_t end = source.find("]]", at) + 2;
    const std::string parameter = source.substr(at + 1, end - at - 1);
    const std::string argument = ArgumentFor(parameter, kernel);
    if (argument.empty()) return "invalid parameter: " + parameter;
    call += before + argument;
    at = end;
  }
  source += "\ndevice uint test_marker[4];\nextern \"C\" kernel void test_run(const device ulong* given) { " + call +
            "); }\n";
  return "";
}

bool RunClang(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  std::array<char*, 1> no_environment = {};
  pid_t child = 0;
  int status = 0;
  Require(posix_spawn(&child, words[0], &actions, nullptr, words.data(), no_environment.data()) == 0,
          "clang did not start");
  posix_spawn_file_actions_destroy(&actions);
  return waitpid(child, &status, 0) == child && status == 0;
}

std::string Build(const std::string& source, const std::vector<std::string>& arithmetic, const fs::path& library) {
  const std::string stem = library.string() + "." + std::to_string(getpid());
  std::ofstream(stem + ".metal") << source;
  std::vector<std::string> command = {TEST_METAL_CLANG,
                                      "-x",
                                      "clcpp",
                                      "-cl-std=clc++2021",
                                      "-cl-no-stdinc",
                                      "-cl-single-precision-constant",
                                      "-Xclang",
                                      "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64",
                                      "-Werror",
                                      "-Wno-unknown-attributes",
                                      "-O0",
                                      "-march=native",
                                      "-fno-strict-aliasing",
                                      "-fPIC",
                                      "-shared",
                                      "-nostdlib",
                                      "-fuse-ld=lld",
                                      "-Wl,--defsym=test_shared=__bss_start,--defsym=test_shared_end=_end",
                                      "-I",
                                      TEST_METAL_INCLUDE,
                                      stem + ".metal",
                                      "-o",
                                      stem + ".so"};
  command.insert(command.end(), arithmetic.begin(), arithmetic.end());
  const bool is_built = RunClang(command, stem + ".log");
  const std::string messages = Read(stem + ".log");
  if (is_built) fs::rename(stem + ".so", library);
  for (const char* extension : {".metal", ".log"}) fs::remove(stem + extension);
  return is_built ? "" : "clang failed: " + messages;
}

void Plant(std::string& source, std::string_view right, std::string_view wrong) {
  if (const size_t at = source.find(right); at != std::string::npos) source.replace(at, right.size(), wrong);
}

}  // namespace

std::string Compile(std::string source, bool fast_math, Kernel& kernel) {
  if (Setting("plant_no_shader_barrier")) Plant(source, "threadgroup_barrier(mem_flags::mem_threadgroup);", "");
  if (Setting("plant_double")) Plant(source, "    float ", "    double ");
  if (Setting("plant_address_space")) source += "device float* f(threadgroup float* p) { return p; }";
  std::vector<std::string> arithmetic = {
      source.find("#pragma METAL fp contract(off)") == std::string::npos ? "-ffp-contract=fast" : "-ffp-contract=off"};
  if (fast_math) arithmetic = {"-O1", "-ffast-math"};
  if (std::string error = AddCaller(source, kernel); !error.empty()) return error;

  static const std::string header = Read(fs::path(TEST_METAL_INCLUDE) / "metal_stdlib");
  kernel.checksum = std::hash<std::string>()(source + header + arithmetic.back());
  const fs::path library = fs::path(TEST_METAL_CACHE) / (std::to_string(kernel.checksum) + ".so");
  fs::create_directories(library.parent_path());
  if (std::string error = fs::exists(library) ? "" : Build(source, arithmetic, library); !error.empty()) return error;
  void* loaded = dlopen(library.c_str(), RTLD_NOW);
  if (loaded == nullptr) Fault(dlerror());
  kernel.run = reinterpret_cast<decltype(kernel.run)>(dlsym(loaded, "test_run"));
  kernel.shared_memory = {static_cast<std::byte*>(dlsym(loaded, "test_shared")),
                          static_cast<std::byte*>(dlsym(loaded, "test_shared_end"))};
  return "";
}

}  // namespace gemcut::test_metal

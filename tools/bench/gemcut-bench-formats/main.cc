// gemcut-bench-formats: how near each weight format's matmul comes to the machine's ceiling.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/system.h"
#include "tools/bench/gemcut-bench-formats/timing.h"

namespace gemcut::bench {
namespace {

constexpr std::string_view kExpertsPrefix = "experts:";

struct Options {
  std::vector<std::string> formats;
  std::string cpu = "native";
  double bandwidth = 0, int8_peak = 0, f32_peak = 0;  // In units of 1e9 a second.
  std::pair<int64_t, int64_t> shape = {4096, 4096};
  std::pair<int64_t, int64_t> expert_shape = {704, 2816};
  int64_t megabytes = 192;
  bool times = false;
  TimingOptions timing = {.threads = DefaultThreadCount()};
};

std::vector<std::string> EncodingNames() {
  std::vector<std::string> names(AllEncodings().size());
  std::ranges::transform(AllEncodings(), names.begin(), &Encoding::name);
  return names;
}

absl::StatusOr<MatmulCase> FindCase(std::string_view format, const Options& options) {
  const bool experts = format.starts_with(kExpertsPrefix);
  const Encoding* encoding = FindEncoding(format.substr(experts ? kExpertsPrefix.size() : 0));
  if (encoding == nullptr) {
    return Invalid("there is no format named ", format, "; use one of ", absl::StrJoin(EncodingNames(), ", "),
                   ", alone or after \"", kExpertsPrefix, "\"");
  }
  const auto [outputs, inputs] = experts ? options.expert_shape : options.shape;
  if (inputs % encoding->block_size != 0) {
    return Invalid(format, " has blocks of ", encoding->block_size, " weights; give a multiple of that for the ",
                   inputs, " inputs");
  }
  return MatmulCase{encoding, experts, outputs, inputs, options.megabytes * 1'000'000};
}

double CeilingSeconds(const MatmulCase& matmul, int64_t rows, const Options& options) {
  const double peak = matmul.encoding->has_integer_codes() ? options.int8_peak : options.f32_peak;
  return 1e-9 * std::max(static_cast<double>(matmul.BytesRead(rows)) / options.bandwidth,
                         static_cast<double>(matmul.MultiplyAdds(rows)) / peak);
}

void PrintRow(const std::vector<std::string>& cells) {
  std::fputs(Cat("| ", absl::StrJoin(cells, " | "), " |\n").c_str(), stdout);
  std::fflush(stdout);
}

absl::Status PrintTable(const Options& options) {
  ASSIGN_OR_RETURN(const cpu::Target target, cpu::FindTarget(options.cpu));
  if (!cpu::RunsHere(target)) return Invalid("this processor cannot run ", target.name, "; give --cpu one that it can");
  for (const std::string& format : options.formats) RETURN_IF_ERROR(FindCase(format, options).status());
  std::error_code error;
  const auto path = std::filesystem::temp_directory_path(error) / Cat("matmul-", std::random_device()(), ".gemcut");
  if (error) return Invalid("there is no folder for temporary files; set TMPDIR to one");
  const absl::Cleanup remove = [&] { std::filesystem::remove(path, error); };

  const std::vector<int64_t>& rows = options.timing.rows;
  std::vector<std::string> cells(1 + rows.size(), "Format");
  std::ranges::transform(rows, cells.begin() + 1, [](int64_t n) { return Cat(n, n == 1 ? " row" : " rows"); });
  PrintRow(cells);
  PrintRow(std::vector<std::string>(cells.size(), "---"));
  for (const std::string& format : options.formats) {
    ASSIGN_OR_RETURN(const MatmulCase matmul, FindCase(format, options));
    RETURN_IF_ERROR(CompileCase(matmul, target, path));
    ASSIGN_OR_RETURN(const std::vector<double> seconds, TimeCase(matmul, path, options.timing));
    cells[0] = Cat("`", format, "`");
    for (size_t i = 0; i < rows.size(); ++i) {
      cells[1 + i] = absl::StrFormat("%.0f%%", 100 * CeilingSeconds(matmul, rows[i], options) / seconds[i]);
      if (options.times) cells[1 + i] += absl::StrFormat(" (%.1f µs)", 1e6 * seconds[i]);
    }
    PrintRow(cells);
  }
  return absl::OkStatus();
}

void Describe(CLI::App& app, Options& o) {
  app.option_defaults()->always_capture_default();
  const auto ceiling = [&](const char* name, double& value, const char* help) {
    app.add_option(name, value, help)->required()->default_str("")->check(CLI::PositiveNumber);
  };
  const auto count = [&](const char* name, auto& value, const char* help) {
    return app.add_option(name, value, help)->check(CLI::Range(1, 1 << 16).description(""));
  };
  const auto in_lower_case = [](const std::string& text) { return CLI::detail::to_lower(text); };
  app.add_option("FORMAT", o.formats, "Encodings such as q4_k, or experts such as experts:q4_0 (default: all)")
      ->transform(in_lower_case);
  ceiling("--bandwidth", o.bandwidth, "What the threads can read from memory, in GB a second");
  ceiling("--int8-peak", o.int8_peak, "Their int8 multiply-adds, in G a second");
  ceiling("--f32-peak", o.f32_peak, "Their f32 multiply-adds, in G a second");
  count("--rows", o.timing.rows, "Rows in a step")->delimiter(',')->allow_extra_args(false);
  count("-t,--threads", o.timing.threads, "Threads");
  app.add_option("--cpu", o.cpu, "The instruction set")->transform(in_lower_case);
  count("--shape", o.shape, "A matrix's outputs and inputs")->delimiter('x')->default_str("4096x4096");
  count("--expert-shape", o.expert_shape, "An expert's")->delimiter('x')->default_str("704x2816");
  count("--megabytes", o.megabytes, "Weights to cycle through: several times the last cache");
  app.add_option("--seconds", o.timing.seconds, "Time to spend on each figure");
  app.add_flag("--times", o.times, "Also print the time of a step");
}

}  // namespace
}  // namespace gemcut::bench

int main(int argc, char** argv) {
  gemcut::SetFrontEnd(gemcut::FrontEnd::kCommandLine);
  gemcut::CatchInterrupts();
  gemcut::bench::Options options;
  CLI::App app("Times each weight format's matmul, and prints its share of the machine's ceiling");
  gemcut::bench::Describe(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (options.formats.empty()) {
    options.formats = gemcut::bench::EncodingNames();
    options.formats.insert(options.formats.end(), {"experts:q4_0", "experts:q4_k", "experts:nvfp4", "experts:q8_0"});
  }
  const absl::Status status = gemcut::bench::PrintTable(options);
  if (absl::IsCancelled(status)) return 130;
  if (!status.ok()) std::fputs(gemcut::Cat("gemcut-bench-formats: error: ", status.message(), "\n").c_str(), stderr);
  return status.ok() ? 0 : 1;
}

// The interpreter, the models and the passes together, against the logits that transformers gave.
#include <cmath>
#include <cstring>
#include <numeric>
#include <sstream>

#include "frontend/builder/graph.h"
#include "frontend/open/open.h"
#include "ir/dialect/attributes.h"
#include "models/models.h"
#include "models/registry.h"
#include "passes/passes.h"
#include "tests/support/compiler/support.h"

namespace gemcut::reference {
namespace {

using Floats = std::vector<float>;

constexpr double kTolerance = 0.002;  // In standard deviations of the expected logits.
constexpr double kF16KvTolerance = 0.02;

// The largest difference, in standard deviations of `expected`. NaN if any value is.
double Deviations(const Floats& actual, const Floats& expected) {
  if (actual.size() != expected.size()) throw std::runtime_error("the number of logits is wrong");
  const double mean = std::accumulate(expected.begin(), expected.end(), 0.0) / expected.size();
  double squares = 0;
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    squares += (expected[i] - mean) * (expected[i] - mean);
    const double error = std::abs(actual[i] - expected[i]);
    if (std::isnan(error) || error > largest) largest = error;
  }
  return largest / std::sqrt(squares / expected.size());
}

class TinyModel : public testing::TestWithParam<std::string> {
 protected:
  TinyModel()
      : folder_(Fixture("models") / GetParam()), checkpoint_(Must(OpenCheckpoint(folder_, models::Registry()))) {
    std::istringstream ids(Must(ReadFile(folder_ / "ids.txt", 1 << 20)));
    for (std::string id; std::getline(ids, id, ',');) ids_.push_back(std::stoi(id));
    // An .npy file ends with its elements.
    const std::string npy = Must(ReadFile(folder_ / "logits.npy", 1 << 24));
    logits_.resize(ids_.size() * checkpoint_.config.vocab_size);
    const size_t bytes = logits_.size() * sizeof(float);
    std::memcpy(logits_.data(), npy.substr(npy.size() - bytes).data(), bytes);
  }

  Module Build(mlir::Type kv_type = mlir::Float32Type::get(TestContext())) const {
    Module module = mlir::ModuleOp::create(mlir::UnknownLoc::get(TestContext()));
    EXPECT_OK(
        EmitEntryPoint(*module, EntryKind::Decode, models::ForFamily(checkpoint_.config.family), checkpoint_, kv_type));
    return module;
  }

  static Module Lower(Module module) {
    for (const passes::GraphPass& pass : passes::Pipeline()) RunPass(*module, pass.name);
    return module;
  }

  Interpreter Interpret(const Module& module) const {
    return {*module, [this](std::string_view name, int64_t first, int64_t count, std::vector<std::byte>& buffer) {
              return checkpoint_.tensors.at(std::string(name)).Rows(first, count, buffer);
            }};
  }

  // Positions `first` to `end` of the fixture's tokens, all wanted.
  Batch Rows(int32_t first, int32_t end) const {
    Batch batch;
    for (int32_t position = first; position < end; ++position) {
      batch.tokens.push_back(ids_[position]);
      batch.positions.push_back(position);
      batch.sequences.push_back(0);
      batch.wanted.push_back(position - first);
    }
    return batch;
  }

  Floats RunWhole(const Module& module) const { return Must(Interpret(module).Run("decode", Rows(0, ids_.size()))); }

  Floats LogitsAt(const Indices& positions) const {
    Tensor all(std::ssize(ids_), 1, checkpoint_.config.vocab_size);
    all.values = logits_;
    return TakeRows(all, positions).values;
  }

  std::filesystem::path folder_;
  Checkpoint checkpoint_;
  Indices ids_;
  Floats logits_;
};

TEST_P(TinyModel, PrimitivesAgreeWithTransformers) { EXPECT_LT(Deviations(RunWhole(Build()), logits_), kTolerance); }

TEST_P(TinyModel, DispatchesAgreeWithTransformers) {
  EXPECT_LT(Deviations(RunWhole(Lower(Build())), logits_), kTolerance);
}

TEST_P(TinyModel, AnF16CacheChangesTheLogitsALittle) {
  const Floats rounded = RunWhole(Lower(Build(mlir::Float16Type::get(TestContext()))));
  EXPECT_LT(Deviations(rounded, logits_), kF16KvTolerance);
  EXPECT_NE(rounded, RunWhole(Lower(Build())));
}

TEST_P(TinyModel, TheModuleParsesBackAndKeepsItsMeaningAfterEveryPass) {
  Module module = Build();
  const Batch batch = Rows(0, 6);
  const auto check = [&](std::string_view stage) {
    const std::string text = Print(*module);
    const Floats logits = Must(Interpret(module).Run("decode", batch));
    EXPECT_LT(Deviations(logits, LogitsAt(batch.positions)), kTolerance) << stage;
    module = Parse(text);  // The next pass resumes from the text.
    EXPECT_EQ(Print(*module), text) << stage;
    EXPECT_EQ(Must(Interpret(module).Run("decode", batch)), logits) << stage << ": the text lost digits";
  };
  check("input");
  for (const passes::GraphPass& pass : passes::Pipeline()) {
    RunPass(*module, pass.name);
    check(pass.name);
  }
}

TEST_P(TinyModel, CachesLastBetweenStepsAndKeepSequencesApart) {
  const Module module = Lower(Build());
  Interpreter interpreter = Interpret(module);
  int32_t done = 0;
  for (const int32_t count : {7, 1, 1, 40, 1, 13}) {
    // Sequence 0 has the fixture's tokens, and wants its last row. Sequence 1 then takes the same positions.
    Batch batch = Rows(done, done + count);
    batch.wanted = {count - 1};
    for (int32_t row = 0; row < count; ++row) {
      batch.tokens.push_back(row);
      batch.positions.push_back(done + row);
      batch.sequences.push_back(1);
    }
    done += count;
    EXPECT_LT(Deviations(Must(interpreter.Run("decode", batch)), LogitsAt({done - 1})), kTolerance) << done;
  }
}

TEST_P(TinyModel, FusionKeepsTheMeaningOfQuantizedWeights) {
  const auto quantized = [&] {
    Module module = Build();
    (*module)->setAttr(ir::kQuantizeAttr, mlir::StringAttr::get(TestContext(), "q4_0"));
    // With int8 activations, one flipped rounding would hide a small fault.
    ir::EntryPoints(*module).front()->setAttr(ir::kActivationsAttr, mlir::StringAttr::get(TestContext(), "f32"));
    RunPass(*module, "remove-duplicates");
    RunPass(*module, "quantize-weights");
    return module;
  };
  const Batch batch = Rows(0, 20);
  const Floats unfused = Must(Interpret(quantized()).Run("decode", batch));
  EXPECT_LT(Deviations(Must(Interpret(Lower(quantized())).Run("decode", batch)), unfused), kTolerance);
  if (GetParam() == "llama") return;  // None of its rows is whole blocks.
  EXPECT_GT(Deviations(unfused, LogitsAt(batch.positions)), kTolerance) << "no weight was rounded";
}

INSTANTIATE_TEST_SUITE_P(, TinyModel,
                         testing::Values("gemma", "gemma2", "gemma3", "gemma3_overflow", "gpt2", "llama", "mistral",
                                         "nemo", "openchat", "gemma4_e2b", "gemma4_moe", "mixtral", "ministral3"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace gemcut::reference

#include "runtime/artifact/artifact.h"

#include <fstream>

#include "runtime/artifact/checked_files.h"
#include "runtime/artifact/format.h"
#include "tests/support/environment.h"
#include "tests/support/old_artifact.h"

namespace gemcut {
namespace {

using testing::HasSubstr;

class AlteredArtifact : public testing::Test {
 protected:
  AlteredArtifact() { std::memcpy(&header_, bytes_.data(), sizeof header_); }

  absl::StatusOr<std::shared_ptr<const Artifact>> Open(std::string_view bytes) const {
    return Artifact::Open(folder_.Write("altered.gemcut", bytes));
  }

  // Matches an error that names the file, the cause and a remedy.
  static testing::Matcher<std::string> Says(const std::string& cause) {
    return testing::AllOf(HasSubstr("altered.gemcut"), HasSubstr(cause), HasSubstr("; "), HasSubstr("recompile"));
  }

  std::string Flipped(size_t offset) const { return Patched(bytes_, offset, static_cast<char>(~bytes_[offset])); }

  static std::array<uint64_t, 3> StartMiddleAndEnd(const schema::Section& section) {
    return {section.offset(), section.offset() + section.size() / 2, section.offset() + section.size() - 1};
  }

  // The artifact with another manifest, whose checksum is right.
  std::string WithManifestBytes(std::string_view manifest) const {
    ArtifactHeader header = header_;
    header.manifest = {header_.manifest.offset(), manifest.size(), Checksum(AsBytes(manifest))};
    header.file_size = header.manifest.offset() + manifest.size();
    return Patched(Cat(bytes_.substr(0, header.manifest.offset()), manifest), 0, header);
  }

  std::string WithManifest(const std::function<void(schema::ManifestT&)>& change) const {
    schema::ManifestT manifest;
    original_->manifest().UnPackTo(&manifest);
    change(manifest);
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::Manifest::Pack(builder, &manifest));
    return WithManifestBytes(AsText(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()))));
  }

  ScratchFolder folder_;
  std::shared_ptr<const Artifact> original_ = OldArtifact();
  std::string bytes_ = Contents(OldArtifactPath());
  ArtifactHeader header_;
};

TEST(Artifact, FormatVersionOneStillOpens) {
  const auto artifact = OldArtifact();
  EXPECT_EQ(artifact->format_version(), 1);
  EXPECT_EQ(artifact->manifest().model()->family()->str(), "gemma2");
  EXPECT_EQ(artifact->manifest().model()->vocab_size(), 96);
  EXPECT_EQ(TargetOf(*artifact).name()->str(), "portable");
  EXPECT_OK(artifact->CheckWeights());
}

TEST_F(AlteredArtifact, ACutAnywhereIsRefused) {
  for (size_t length = 0; length < sizeof header_; ++length) {
    const char* cause = length < kArtifactMagic.size() ? "not a gemcut artifact" : "cut short inside its header";
    EXPECT_THAT(ErrorOf(Open(bytes_.substr(0, length))), Says(cause)) << length;
  }
  std::vector<uint64_t> lengths = {sizeof header_};
  for (const auto& section : {*TargetOf(*original_).image(), *original_->manifest().weights(), header_.manifest}) {
    std::ranges::copy(StartMiddleAndEnd(section), std::back_inserter(lengths));
  }
  for (const uint64_t length : lengths) {
    EXPECT_THAT(ErrorOf(Open(bytes_.substr(0, length))), Says(Cat("cut short: it has ", length, " bytes")));
  }
}

TEST_F(AlteredArtifact, AnAppendedByteIsRefused) { EXPECT_THAT(ErrorOf(Open(bytes_ + '\n')), Says("too long")); }

TEST_F(AlteredArtifact, ANewerFormatAsksForAnUpdate) {
  header_.format_version = kFormatVersion + 1;
  EXPECT_THAT(ErrorOf(Open(Patched(bytes_, 0, header_))),
              testing::AllOf(Says(Cat("format version ", kFormatVersion + 1)), HasSubstr("update gemcut")));
}

TEST_F(AlteredArtifact, AFlippedByteOfTheHeaderIsRefused) {
  for (size_t offset = 0; offset < sizeof header_; ++offset) {
    if (offset >= offsetof(ArtifactHeader, reserved) && offset < offsetof(ArtifactHeader, file_size)) continue;
    EXPECT_THAT(ErrorOf(Open(Flipped(offset))), Says("")) << offset;
  }
}

TEST_F(AlteredArtifact, AFlippedByteOfTheManifestOrKernelsIsRefused) {
  for (const uint64_t offset : StartMiddleAndEnd(header_.manifest)) {
    EXPECT_THAT(ErrorOf(Open(Flipped(offset))), Says("checksum of its manifest"));
  }
  for (const uint64_t offset : StartMiddleAndEnd(*TargetOf(*original_).image())) {
    EXPECT_THAT(ErrorOf(Open(Flipped(offset))), Says("checksum of its kernels"));
  }
}

TEST_F(AlteredArtifact, AFlippedByteOfTheTokenizerIsRefused) {
  // The model has no tokenizer, and Open does not look inside one, so the weights stand in for it.
  bytes_ = WithManifest([](auto& m) { m.tokenizer = std::make_unique<schema::Section>(*m.weights); });
  ASSERT_OK(Open(bytes_));
  EXPECT_THAT(ErrorOf(Open(Flipped(original_->manifest().weights()->offset()))), Says("checksum of its tokenizer"));
}

TEST_F(AlteredArtifact, AFlippedByteOfTheWeightsIsFoundByTheFullCheck) {
  for (const uint64_t offset : StartMiddleAndEnd(*original_->manifest().weights())) {
    EXPECT_THAT(ErrorOf(Must(Open(Flipped(offset)))->CheckWeights()), Says("checksum of its weights"));
  }
}

TEST_F(AlteredArtifact, WeightsAreCheckedOnceForEachStateOfTheFile) {
  SetEnvironmentPath("XDG_CACHE_HOME", folder_.path());
  const std::filesystem::path path = folder_.Write("altered.gemcut", bytes_);
  const auto outcome = [&] {
    bool read = false;
    const absl::Status status = CheckWeightsOnce(*Must(Artifact::Open(path)), [&](uint64_t, uint64_t) { read = true; });
    return std::string(!status.ok() ? "damaged" : read ? "read" : "remembered");
  };
  EXPECT_EQ(outcome(), "read");
  EXPECT_EQ(outcome(), "remembered");
  const auto time = std::filesystem::last_write_time(path);
  std::ofstream(path, std::ios::in | std::ios::binary) << Flipped(original_->manifest().weights()->offset());
  std::filesystem::last_write_time(path, time);
  EXPECT_EQ(outcome(), "damaged");
  EXPECT_EQ(outcome(), "damaged");
  RememberAsRight(*Must(Open(bytes_)));
  EXPECT_EQ(outcome(), "remembered");
}

TEST_F(AlteredArtifact, WritingOverOneInUseIsAnErrorAndNoOtherChangeIs) {
  const auto use_after = [&](const std::function<void(const std::filesystem::path&)>& change, bool meanwhile) {
    const auto artifact = Must(Open(bytes_));
    artifact->stamp().AwaitNextTick();
    if (!meanwhile) change(artifact->path());
    const absl::Status status = artifact->UseWeights([&] {
      if (meanwhile) change(artifact->path());
      Checksum(artifact->weights());
      return absl::OkStatus();
    });
    EXPECT_EQ(artifact->manifest().model()->family()->str(), "gemma2");
    return ErrorOf(status);
  };
  const std::string other = Flipped(original_->manifest().weights()->offset());
  const auto cut = [](const auto& path) { std::filesystem::resize_file(path, 0); };
  const auto copy_with_time = [&](const auto& path) {
    const auto time = std::filesystem::last_write_time(path);
    std::ofstream(path) << other;
    std::filesystem::last_write_time(path, time);
  };
  const auto rename_over = [&](const auto& path) { EXPECT_OK(WriteFile(path, AsBytes(other))); };
  const auto move_away = [&](const auto& path) { std::filesystem::rename(path, folder_.path() / "old"); };
  for (const bool meanwhile : {false, true}) {
    EXPECT_THAT(use_after(cut, meanwhile), HasSubstr("altered.gemcut was written over"));
    EXPECT_THAT(use_after(copy_with_time, meanwhile), HasSubstr("altered.gemcut was written over"));
    EXPECT_EQ(use_after(rename_over, meanwhile), "OK");
    EXPECT_EQ(use_after(move_away, meanwhile), "OK");
  }
  EXPECT_EQ(use_after([&](const auto& path) { std::ofstream(path) << bytes_; }, false), "OK");
}

TEST_F(AlteredArtifact, AMalformedManifestIsRefusedThoughItsChecksumIsRight) {
  const std::string half = bytes_.substr(header_.manifest.offset(), header_.manifest.size() / 2);
  for (const std::string& manifest : {std::string(), std::string(64, '\xFF'), half}) {
    EXPECT_THAT(ErrorOf(Open(WithManifestBytes(manifest))), Says("manifest is malformed"));
  }
}

TEST_F(AlteredArtifact, ARandomWeightsPatternMustLieInItsSection) {
  const auto with_patterns = [&](uint64_t offset, uint64_t size) {
    return Open(WithManifest([&](schema::ManifestT& manifest) {
      manifest.random_weights = true;
      for (const auto& weight : manifest.targets[0]->weights) {
        weight->pattern_offset = offset;
        weight->pattern_size = size;
      }
    }));
  };
  const uint64_t end = original_->weights().size();
  EXPECT_OK(with_patterns(end - 2, 2));
  EXPECT_THAT(ErrorOf(with_patterns(end - 1, 2)), Says("inconsistent"));
  EXPECT_THAT(ErrorOf(with_patterns(0, 1)), Says("inconsistent"));
}

TEST_F(AlteredArtifact, ARepackingMustLieInItsSectionAndIsNotForTheCpu) {
  const auto with_repacking = [&](schema::RepackingT repacking, bool is_bound = false) {
    return Open(WithManifest([&](schema::ManifestT& manifest) {
      schema::RepackerT& repacker = *manifest.repackers.emplace_back(std::make_unique<schema::RepackerT>());
      repacker.image = std::make_unique<schema::Section>(*manifest.targets[0]->image);
      repacker.addresses = {0};
      auto& weights = manifest.targets[0]->weights;
      if (!is_bound) weights.emplace_back(std::make_unique<schema::WeightT>())->size = 64;
      weights.back()->repacking = std::make_unique<schema::RepackingT>(repacking);
    }));
  };
  const uint64_t end = original_->weights().size();
  EXPECT_OK(with_repacking({.stored_size = end, .item_bytes = 32}));
  EXPECT_THAT(ErrorOf(with_repacking({.stored_size = end + 1, .item_bytes = 32})), Says("inconsistent"));
  EXPECT_THAT(ErrorOf(with_repacking({.kernel = 1, .item_bytes = 32})), Says("inconsistent"));
  EXPECT_THAT(ErrorOf(with_repacking({.item_bytes = 0})), Says("inconsistent"));
  EXPECT_THAT(ErrorOf(with_repacking({.item_bytes = 48})), Says("inconsistent"));
  EXPECT_THAT(ErrorOf(with_repacking({.item_bytes = 1}, /*is_bound=*/true)), Says("inconsistent"));
}

TEST_F(AlteredArtifact, CompressedShadersMustExpandWhole) {
  const auto shared = Must(Artifact::Open(Fixture("artifacts/shared-v4.gemcut")));
  const schema::Section code = *shared->manifest().targets()->Get(0)->shader_code();
  EXPECT_GT(shared->Read(code).size(), 4 * code.size());
  original_ = shared;
  bytes_ = Contents(shared->path());
  std::memcpy(&header_, bytes_.data(), sizeof header_);
  const Bytes cut = AsBytes(bytes_).subspan(code.offset(), code.size() - 1);
  EXPECT_THAT(ErrorOf(Open(WithManifest([&](schema::ManifestT& manifest) {
                *manifest.targets[0]->shader_code = {code.offset(), cut.size(), Checksum(cut)};
              }))),
              Says("its shaders are malformed"));
}

TEST_F(AlteredArtifact, AnIndexThatPointsAtNothingIsRefused) {
  using Change = void (*)(schema::TargetT&);
  const auto changes = std::to_array<Change>({
      [](schema::TargetT& t) { t.page_tokens = 0; },
      [](schema::TargetT& t) { t.weights[0]->offset = UINT64_MAX; },
      [](schema::TargetT& t) { t.entry_points[1]->first_output = t.entry_points[1]->buffers.size(); },
      [](schema::TargetT& t) { t.entry_points[1]->outputs[0]->buffer = t.entry_points[1]->buffers.size(); },
      [](schema::TargetT& t) { t.entry_points[1]->outputs[0]->width *= 1000; },
      [](schema::TargetT& t) { t.entry_points[1]->inputs.resize(1); },
      [](schema::TargetT& t) { t.entry_points[1]->caches.pop_back(); },
      [](schema::TargetT& t) { t.entry_points[1]->caches.push_back(t.caches.size()); },
      [](schema::TargetT& t) { t.entry_points[0]->dispatches[0]->kernel = t.kernels.size(); },
      [](schema::TargetT& t) { t.entry_points[0]->dispatches[0]->bindings[0]->index = 1000; },
  });
  ASSERT_OK(Open(WithManifest([](auto&) {})));
  for (const Change change : changes) {
    EXPECT_THAT(ErrorOf(Open(WithManifest([&](auto& m) { change(*m.targets[0]); }))), Says("inconsistent"));
  }
}

}  // namespace
}  // namespace gemcut

#include "frontend/checkpoint/limits.h"
#include "models/tower_configs.h"

namespace gemcut::models::gemma4_unified_audio {
namespace {

void ReadConfig(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  config.hidden_size = settings.own.Integer("audio_embed_dim", 16, kAudioRate).value_or(640);
  config.epsilon = static_cast<float>(settings.own.Number("rms_norm_eps", 0, 1).value_or(1e-6));
  schema::AudioProcessorT& audio = *(tower.processing.audio = std::make_unique<schema::AudioProcessorT>());
  audio.sample_rate = settings.feature_extractor.Integer("sampling_rate", kAudioRate, kAudioRate).value_or(kAudioRate);
  audio.frame_length = audio.hop_length = config.hidden_size;
  audio.clip_samples = 0;  // Frames do not see each other, so there is no need to split.
  config.context_length = kMostPatches;
  tower.processing.pad_id = Gemma4PadId(settings);
}

}  // namespace

Family Describe() {
  Family family = {.name = "gemma4_unified_audio", .title = "Gemma 4"};
  family.tower = {.modality = schema::Modality::Audio,
                  .scheme = schema::Scheme::Gemma4Waveform,
                  .model_types = {"gemma4_unified"},
                  .prefixes = {{"embed_audio.", ""}},
                  .read_config = ReadConfig};
  return family;
}

}  // namespace gemcut::models::gemma4_unified_audio

// The processors of the released models.
#pragma once

#include "runtime/media/medium.h"
#include "tests/support/testing.h"

namespace gemcut {

inline schema::TowerT ImageTower(schema::Scheme scheme, uint32_t patch_size, uint32_t cell_size) {
  schema::TowerT tower;
  tower.scheme = scheme;
  tower.image = std::make_unique<schema::ImageProcessorT>();
  tower.image->patch_size = patch_size;
  tower.image->cell_size = cell_size;
  tower.image->factors = {1, 1, 1};
  tower.image->offsets = {0, 0, 0};
  return tower;
}

inline schema::TowerT SoundTower(schema::Scheme scheme) {
  schema::TowerT tower;
  tower.modality = Modality::Audio;
  tower.scheme = scheme;
  tower.audio = std::make_unique<schema::AudioProcessorT>();
  schema::AudioProcessorT& audio = *tower.audio;
  audio.sample_rate = 16'000;
  audio.clip_samples = 480'000;
  audio.frame_length = scheme == schema::Scheme::Gemma4Mel ? 320 : 640;
  audio.hop_length = 160;
  audio.fft_length = 512;
  audio.mel_bins = 128;
  audio.max_frequency = 8000;
  audio.mel_floor = 0.001;
  return tower;
}

// By its name in tests/fixtures/layouts.
inline schema::TowerT ReleasedTower(std::string_view name) {
  using schema::Scheme;
  if (name == "mel") return SoundTower(Scheme::Gemma4Mel);
  if (name == "waveform") return SoundTower(Scheme::Gemma4Waveform);
  schema::TowerT tower;
  if (name.starts_with("gemma4")) {
    tower = ImageTower(Scheme::Gemma4Image, 16, 3);
    tower.image->max_soft_tokens = name == "gemma4_70" ? 70 : 280;
  } else if (name == "mistral3") {
    tower = ImageTower(Scheme::Mistral3, 14, 2);
    tower.image->longest_edge = 1540;
  } else if (name.starts_with("idefics3")) {
    tower = ImageTower(Scheme::Idefics3, 16, 4);
    tower.image->side = 512;
    tower.image->longest_edge = 2048;
  } else {
    tower = ImageTower(Scheme::Gemma3, 14, 4);
    tower.is_bidirectional = true;
    tower.image->side = 896;
    tower.image->min_crop_size = 256;
    tower.image->max_crops = 4;
    tower.image->min_crop_ratio = 1.2;
  }
  tower.image->splits = name == "pan_and_scan" || name == "idefics3";
  return tower;
}

}  // namespace gemcut

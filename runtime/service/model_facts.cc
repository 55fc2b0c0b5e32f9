#include "runtime/service/model_facts.h"

#include "absl/strings/escaping.h"
#include "runtime/media/sha256.h"
#include "runtime/text/reply/reply_decoder.h"

namespace gemcut::service {

std::string DigestOfModel(std::string_view fingerprint) {
  const auto digest = Sha256Digest(fingerprint);
  return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
}

std::vector<std::string> GeneratorCapabilities(const Tokenizer& tokenizer, bool can_chat, bool takes_images) {
  if (!can_chat) return {"completion"};
  std::vector<std::string> capabilities = {"completion", "tools"};
  if (takes_images) capabilities.emplace_back("vision");
  if (ReplyDecoder(tokenizer, {}, StreamDecoder::Position::kStart).markers()) capabilities.emplace_back("thinking");
  return capabilities;
}

}  // namespace gemcut::service

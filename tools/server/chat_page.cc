#include "tools/server/chat_page.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "runtime/media/sha256.h"
#include "runtime/platform/status.h"
#include "tools/server/page_text.h"

namespace gemcut::server {
namespace {

std::string HashSource(std::string_view text) {
  const std::array<uint8_t, 32> digest = Sha256Digest(text);
  return Cat("'sha256-", absl::Base64Escape(std::string(digest.begin(), digest.end())), "'");
}

}  // namespace

const std::string& ChatPage() {
  static const std::string kPage =
      absl::StrReplaceAll(kPageMarkup, {{"/*STYLES*/", kPageStyles}, {"/*SCRIPTS*/", kPageScripts}});
  return kPage;
}

const std::string& ChatPagePolicy() {
  static const std::string kPolicy =
      Cat("default-src 'none'; script-src ", HashSource(kPageScripts), "; style-src ", HashSource(kPageStyles),
          "; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  return kPolicy;
}

}  // namespace gemcut::server

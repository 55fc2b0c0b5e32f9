#include "frontend/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::hub {
namespace {

// From 7.85 on, libcurl withholds credentials from a redirect to another host, port or scheme. 7.87 has QUICK_EXIT.
static_assert(CURL_AT_LEAST_VERSION(7, 87, 0));

constexpr long kRedirectLimit = 10;
constexpr long kConnectSeconds = 15;
constexpr long kBufferBytes = 1 << 19;

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

// Returns the time until an exhausted quota resets: 55 seconds for `"api";r=0;t=55`. Every reply has this header, even
// one that was not rate-limited.
std::optional<std::chrono::seconds> QuotaReset(const std::string& rate_limit) {
  for (const absl::string_view quota : absl::StrSplit(rate_limit, ',')) {
    bool used_up = false;
    std::optional<std::chrono::seconds> reset;
    for (absl::string_view field : absl::StrSplit(quota, ';')) {
      field = absl::StripAsciiWhitespace(field);
      used_up |= field == "r=0";
      if (uint32_t seconds = 0; absl::ConsumePrefix(&field, "t=") && absl::SimpleAtoi(field, &seconds)) {
        reset = std::chrono::seconds(seconds);
      }
    }
    if (used_up && reset) return reset;
  }
  return std::nullopt;
}

class Transfer {
 public:
  Transfer(const Settings& settings, const Request& request) : settings_(settings), request_(request) {}

  absl::StatusOr<Reply> Run() {
    GEMCUT_CHECK(curl_ != nullptr);
    Configure();
    const CURLcode code = curl_easy_perform(curl_.get());
    RETURN_IF_ERROR(CheckInterrupt());
    RETURN_IF_ERROR(received_);
    Reply reply{StatusCode(), Header("X-Error-Code"), Header("X-Error-Message"), Header("Link"), Wait()};
    if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR) return Explain(code);
    return reply;
  }

 private:
  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  void Configure() {
    Set(CURLOPT_URL, Cat(settings_.endpoint, request_.path).c_str());
    Set(CURLOPT_USERAGENT, "gemcut");
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_REDIR_PROTOCOLS_STR, settings_.endpoint.starts_with("https:") ? "https" : "http,https");
    Set(CURLOPT_FOLLOWLOCATION, 1L);
    Set(CURLOPT_MAXREDIRS, kRedirectLimit);
    Set(CURLOPT_FAILONERROR, 1L);
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_QUICK_EXIT, 1L);  // Otherwise a timeout waits for an unresponsive DNS server.
    Set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    Set(CURLOPT_TIMEOUT, static_cast<long>(request_.timeout.count()));
    Set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    Set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(settings_.stall_timeout.count()));
    Set(CURLOPT_BUFFERSIZE, kBufferBytes);
    Set(CURLOPT_ERRORBUFFER, detail_.data());
    Set(CURLOPT_WRITEFUNCTION, &OnBody);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_XFERINFOFUNCTION, &OnTick);
    Set(CURLOPT_NOPROGRESS, 0L);
    if (request_.offset > 0 || request_.end > 0) {
      Set(CURLOPT_RANGE, Cat(request_.offset, "-", request_.end > 0 ? Cat(request_.end - 1) : "").c_str());
    }
    if (!settings_.certificates.empty()) Set(CURLOPT_CAINFO, settings_.certificates.c_str());
    if (!request_.token.empty()) {
      headers_.reset(curl_slist_append(nullptr, Cat("Authorization: Bearer ", request_.token).c_str()));
      Set(CURLOPT_HTTPHEADER, headers_.get());
    }
  }

  static int OnTick(void* /*unused*/, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return CheckInterrupt().ok() ? 0 : 1;
  }

  static size_t OnBody(char* data, size_t /*one*/, size_t size, void* transfer) {
    auto& self = *static_cast<Transfer*>(transfer);
    const int status = self.StatusCode();
    if (!Reply{.status = status}.ok()) return size;
    const int64_t start = status == 206 ? self.request_.offset : 0;
    self.received_ = self.request_.receive(start + self.count_, AsBytes({data, size}));
    self.count_ += static_cast<int64_t>(size);
    return self.received_.ok() ? size : 0;
  }

  int StatusCode() const {
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  std::string Header(const char* name) const {
    curl_header* header = nullptr;
    if (curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK) return "";
    return std::string(absl::StripAsciiWhitespace(header->value));  // libcurl 7.88 gives "\r" for an empty value.
  }

  std::optional<std::chrono::seconds> Wait() const {
    if (const auto reset = QuotaReset(Header("RateLimit")); reset && StatusCode() == 429) return reset;
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
    return seconds > 0 ? std::optional(std::chrono::seconds(seconds)) : std::nullopt;
  }

  absl::Status Explain(CURLcode code) const {
    const char* detail = detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code);
    const std::string cause = Cat("cannot download from ", settings_.endpoint, ": ", detail);
    switch (code) {
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        return Invalid(cause, "; install ca-certificates, or set CURL_CA_BUNDLE to a file of trusted certificates");
      case CURLE_UNSUPPORTED_PROTOCOL:
      case CURLE_URL_MALFORMAT:
      case CURLE_TOO_MANY_REDIRECTS:
        return Invalid(cause, "; check HF_ENDPOINT");
      default:
        return absl::UnavailableError(Cat(cause, "; check the network and run the command again, which resumes"));
    }
  }

  const Settings& settings_;
  const Request& request_;
  absl::Status received_;
  int64_t count_ = 0;
  std::array<char, CURL_ERROR_SIZE> detail_ = {};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

absl::StatusOr<Reply> Get(const Settings& settings, const Request& request) {
  if (!std::ranges::all_of(request.token, absl::ascii_isgraph)) {
    return Invalid("the Hugging Face token has a space or an unprintable character; check HF_TOKEN or the token file");
  }
  return Transfer(settings, request).Run();
}

std::string Escape(const std::string& text) {
  return CurlText(curl_easy_escape(nullptr, text.c_str(), 0), curl_free).get();
}

std::string Unescape(const std::string& text) {
  int size = 0;
  const CurlText plain(curl_easy_unescape(nullptr, text.c_str(), 0, &size), curl_free);
  return {plain.get(), static_cast<size_t>(size)};
}

}  // namespace gemcut::hub

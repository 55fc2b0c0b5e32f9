// SHA-256, as in FIPS 180-4. libgemcut links no cryptographic library, and Windows has no OpenSSL.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gemcut {

std::array<uint8_t, 32> Sha256Digest(std::string_view message);

}  // namespace gemcut

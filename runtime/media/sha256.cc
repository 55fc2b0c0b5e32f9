#include "runtime/media/sha256.h"

#include <bit>
#include <string>

#include "runtime/media/bytes.h"

namespace gemcut {
namespace {

using Sha256State = std::array<uint32_t, 8>;

// The fractions of the square roots of the first 8 primes, and of the cube roots of the first 64.
constexpr Sha256State kSha256Start = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                      0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr std::array<uint32_t, 64> kSha256Rounds = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void AbsorbBlock(const uint8_t* block, Sha256State& state) {
  using std::rotr;
  std::array<uint32_t, 64> w;
  for (int t = 0; t < 16; ++t, block += 4) w[t] = uint32_t{block[0]} << 24 | block[1] << 16 | block[2] << 8 | block[3];
  for (int t = 16; t < 64; ++t) {
    const uint32_t x = w[t - 15], y = w[t - 2];
    w[t] = w[t - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + w[t - 7] + (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
  }
  auto [a, b, c, d, e, f, g, h] = state;
  for (int t = 0; t < 64; ++t) {
    const uint32_t t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + kSha256Rounds[t] + w[t];
    const uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  const Sha256State mixed = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 8; ++i) state[i] += mixed[i];
}

}  // namespace

std::array<uint8_t, 32> Sha256Digest(std::string_view message) {
  // The last blocks hold what is left of the message, a one bit, zeros, and the message's length in bits.
  const size_t whole = message.size() / 64 * 64;
  std::string tail(message.substr(whole));
  tail += '\x80';
  tail.resize(tail.size() <= 56 ? 56 : 120);
  for (int shift = 56; shift >= 0; shift -= 8) tail += static_cast<char>(uint64_t{8} * message.size() >> shift);

  Sha256State state = kSha256Start;
  for (size_t at = 0; at < whole; at += 64) AbsorbBlock(UnsignedData(message) + at, state);
  for (size_t at = 0; at < tail.size(); at += 64) AbsorbBlock(UnsignedData(tail) + at, state);
  std::array<uint8_t, 32> digest;
  for (int i = 0; i < 32; ++i) digest[i] = state[i / 4] >> (24 - 8 * (i % 4));
  return digest;
}

}  // namespace gemcut

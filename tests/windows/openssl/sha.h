// The one function of OpenSSL that the runtime's tests use, through Windows's own.
#pragma once

#include <cstddef>

// Declared here, since <windows.h> has macros of common names.
extern "C" long BCryptOpenAlgorithmProvider(void** algorithm, const wchar_t* name, const wchar_t*, unsigned long);
extern "C" long BCryptHash(void* algorithm, unsigned char*, unsigned long, const unsigned char* input,
                           unsigned long input_bytes, unsigned char* output, unsigned long output_bytes);

inline constexpr size_t SHA256_DIGEST_LENGTH = 32;

inline void SHA256(const unsigned char* input, size_t bytes, unsigned char* digest) {
  static void* algorithm = nullptr;
  if (algorithm == nullptr) BCryptOpenAlgorithmProvider(&algorithm, L"SHA256", nullptr, 0);
  BCryptHash(algorithm, nullptr, 0, input, bytes, digest, SHA256_DIGEST_LENGTH);
}

#pragma once

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>
#include <string_view>

namespace tensoryard::server {

// A token or a password, kept as its SHA-256. So it cannot be logged, and the time that a
// comparison takes says nothing of its length or of how much was right.
class Secret {
 public:
  explicit Secret(std::string_view text) {
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest_.data());
  }

  bool operator==(const Secret& other) const {
    return CRYPTO_memcmp(digest_.data(), other.digest_.data(), digest_.size()) == 0;
  }

 private:
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest_{};
};

}  // namespace tensoryard::server

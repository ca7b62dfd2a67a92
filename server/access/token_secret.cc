#include "server/access/token_secret.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <array>

#include "absl/strings/escaping.h"
#include "server/file.h"

namespace luad::server {
namespace {

constexpr std::string_view kPrefix = "luad_";

}  // namespace

absl::StatusOr<std::string> RandomKey() {
  std::array<char, 32> random = {};
  if (getentropy(random.data(), random.size()) != 0) return SystemError("cannot make a token");
  return absl::BytesToHexString({random.data(), random.size()});
}

absl::StatusOr<std::string> MakeSecret(Token& token) {
  const absl::StatusOr<std::string> id = RandomKey();
  if (!id.ok()) return id.status();
  const absl::StatusOr<std::string> key = RandomKey();
  if (!key.ok()) return key.status();
  token.id = id->substr(0, kTokenIdSize);
  std::string secret = fmt::format("{}{}_{}", kPrefix, token.id, *key);
  token.hash = SecretHasher().Hash(secret);
  if (token.hash.empty()) return absl::InternalError("cannot make a token: SHA-256 has failed");
  return secret;
}

std::string_view IdInSecret(std::string_view secret) {
  return secret.starts_with(kPrefix) ? secret.substr(kPrefix.size(), kTokenIdSize) : "";
}

bool EqualInConstantTime(std::string_view a, std::string_view b) {
  return !a.empty() && a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

SecretHasher::SecretHasher()
    : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free), hash_(SHA256_DIGEST_LENGTH, '\0') {
  EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr);
}

std::string_view SecretHasher::Hash(std::string_view secret) {
  auto* hash = reinterpret_cast<unsigned char*>(hash_.data());
  const bool done = EVP_DigestInit_ex(context_.get(), nullptr, nullptr) == 1 &&
                    EVP_DigestUpdate(context_.get(), secret.data(), secret.size()) == 1 &&
                    EVP_DigestFinal_ex(context_.get(), hash, nullptr) == 1;
  return done ? std::string_view(hash_) : std::string_view();
}

}  // namespace luad::server

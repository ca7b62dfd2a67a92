#include "tests/support/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <atomic>
#include <stdexcept>

namespace luad::test {
namespace {

// What `write` puts into a BIO.
template <typename Write>
std::string Written(Write write) {
  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  write(memory.get());
  char* bytes = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, size};
}

}  // namespace

Certificate::Certificate() : Certificate(nullptr, "", std::chrono::hours(1)) {}

Certificate::Certificate(const char* curve)
    : Certificate(nullptr, "", std::chrono::hours(1), curve) {}

Certificate::Certificate(const Certificate* authority, const std::string& names,
                         std::chrono::seconds lifetime, const char* curve)
    : key_(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve), EVP_PKEY_free),
      x509_(X509_new(), X509_free) {
  constexpr long kDaySeconds = 86'400;
  const Certificate& issuer = authority != nullptr ? *authority : *this;
  // A store finds an authority by its name, so no two may share one.
  static std::atomic<int> count = 0;
  const std::string subject = "test " + std::to_string(++count);
  X509_set_version(x509(), X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(x509()), 1);
  X509_gmtime_adj(X509_getm_notBefore(x509()), -kDaySeconds);
  X509_gmtime_adj(X509_getm_notAfter(x509()), lifetime.count());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(subject.c_str()), -1, -1, 0);
  X509_set_issuer_name(x509(), X509_get_subject_name(issuer.x509()));
  X509_set_pubkey(x509(), key());
  const std::shared_ptr<X509_EXTENSION> extension(
      authority != nullptr
          ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str())
          : X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "critical,CA:TRUE"),
      X509_EXTENSION_free);
  if (!extension || X509_add_ext(x509(), extension.get(), -1) != 1 ||
      X509_sign(x509(), issuer.key(), EVP_sha256()) == 0) {
    throw std::runtime_error("cannot make a certificate");
  }
}

Certificate Certificate::Issue(const std::string& names, std::chrono::seconds lifetime) const {
  return {this, names, lifetime};
}

std::string Certificate::Pem() const {
  return Written([&](BIO* out) { PEM_write_bio_X509(out, x509()); });
}

std::string Certificate::Der() const {
  return Written([&](BIO* out) { i2d_X509_bio(out, x509()); });
}

std::string Certificate::KeyPem(std::string password) const {
  return Written([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key(), password.empty() ? nullptr : EVP_aes_256_cbc(), nullptr, 0,
                             nullptr, password.data());
  });
}

}  // namespace luad::test

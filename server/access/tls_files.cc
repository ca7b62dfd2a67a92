#include "server/access/tls_files.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/time/time.h"
#include "luad/limits.h"
#include "server/file.h"

namespace luad::server {
namespace {

using Certificates = std::vector<std::shared_ptr<X509>>;

absl::Status Unfit(const std::string& file, std::string_view fault) {
  return absl::InvalidArgumentError(fmt::format("{} {}", file, fault));
}

std::string OpenSslReason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

// An error calls it `file`.
absl::StatusOr<std::shared_ptr<BIO>> OpenPem(const std::string& path, const std::string& file) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0) return SystemError("cannot read " + file);
  if (!S_ISREG(info.st_mode)) return Unfit(file, "must be a regular file, as it is read again");
  const absl::StatusOr<std::string> bytes = ReadFile(path, file, 16 * kMiB);
  if (!bytes.ok()) return bytes.status();
  if (bytes->empty()) return Unfit(file, "is empty");
  if (bytes->starts_with("\xff\xfe") || bytes->starts_with("\xfe\xff")) {
    return Unfit(file, "is in UTF-16; save it as UTF-8");
  }
  if (bytes->find("-----BEGIN ") == std::string::npos) {
    constexpr char kDerSequence = 0x30;
    return Unfit(file, bytes->front() == kDerSequence
                           ? "seems to be in DER or PKCS#12; convert it to PEM with openssl"
                           : "is not in PEM, which has a line that starts with -----BEGIN");
  }
  std::shared_ptr<BIO> pem(BIO_new(BIO_s_mem()), BIO_free);
  BIO_write(pem.get(), bytes->data(), static_cast<int>(bytes->size()));
  BIO_set_mem_eof_return(pem.get(), 0);
  ERR_clear_error();
  return pem;
}

// Notes that OpenSSL wants a password, which it would otherwise ask for on the terminal.
int RefusePassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* asked) {
  *static_cast<bool*>(asked) = true;
  return -1;
}

absl::StatusOr<Certificates> ReadCertificates(const std::string& path, const std::string& file) {
  const auto pem = OpenPem(path, file);
  if (!pem.ok()) return pem.status();
  Certificates certificates;
  bool encrypted = false;
  while (X509* next = PEM_read_bio_X509_AUX(pem->get(), nullptr, RefusePassword, &encrypted)) {
    certificates.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Unfit(file, fmt::format("is damaged in its certificate {}: {}", certificates.size() + 1,
                                   OpenSslReason()));
  }
  if (certificates.empty()) return Unfit(file, "holds no certificate");
  return certificates;
}

absl::StatusOr<std::shared_ptr<EVP_PKEY>> ReadKey(const std::string& path,
                                                  const std::string& file) {
  const auto pem = OpenPem(path, file);
  if (!pem.ok()) return pem.status();
  bool encrypted = false;
  if (EVP_PKEY* key = PEM_read_bio_PrivateKey(pem->get(), nullptr, RefusePassword, &encrypted)) {
    return std::shared_ptr<EVP_PKEY>(key, EVP_PKEY_free);
  }
  return Unfit(file, encrypted ? "is encrypted; remove its password with `openssl pkey`"
                               : "holds no private key that can be read");
}

// OpenSSL takes other keys too, and then fails every handshake.
bool CanSignHandshakes(const EVP_PKEY* key) {
  if (!EVP_PKEY_is_a(key, "EC")) return !EVP_PKEY_is_a(key, "DSA") && !EVP_PKEY_is_a(key, "SM2");
  std::array<char, 64> curve = {};
  EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr);
  const int id = OBJ_txt2nid(curve.data());
  return id == NID_X9_62_prime256v1 || id == NID_secp384r1 || id == NID_secp521r1;
}

std::string Show(const ASN1_TIME* time) {
  tm parts = {};
  ASN1_TIME_to_tm(time, &parts);
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::FromTM(parts, absl::UTCTimeZone()),
                          absl::UTCTimeZone());
}

absl::Status CheckDates(const X509* certificate, const std::string& file) {
  if (const ASN1_TIME* end = X509_get0_notAfter(certificate); X509_cmp_current_time(end) < 0) {
    return Unfit(file, "expired at " + Show(end));
  }
  if (const ASN1_TIME* from = X509_get0_notBefore(certificate); X509_cmp_current_time(from) > 0) {
    return Unfit(file, "is not valid before " + Show(from));
  }
  return absl::OkStatus();
}

std::string TextOf(const std::function<void(BIO*)>& write) {
  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  write(memory.get());
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(memory.get(), &bytes));
  return {bytes, size};
}

}  // namespace

absl::StatusOr<std::string> ReadIdentity(const TlsFiles& files) {
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  const std::string chain_file = "--tls-cert " + files.certificate;
  const std::string key_file = "--tls-key " + files.key;
  const auto chain = ReadCertificates(files.certificate, chain_file);
  if (!chain.ok()) return chain.status();
  const auto key = ReadKey(files.key, key_file);
  if (!key.ok()) return key.status();
  if (!CanSignHandshakes(key->get())) {
    return Unfit(key_file, "is of a kind that TLS cannot use; take RSA, P-256, P-384 or Ed25519");
  }
  if (X509_check_private_key(chain->front().get(), key->get()) != 1) {
    return Unfit(key_file, "does not match the first certificate in " + chain_file);
  }
  // OpenSSL refuses keys and signatures that are too weak.
  const std::shared_ptr<SSL_CTX> trial(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  for (const auto& certificate : *chain) {
    const long taken = certificate == chain->front()
                           ? SSL_CTX_use_certificate(trial.get(), certificate.get())
                           : SSL_CTX_add1_chain_cert(trial.get(), certificate.get());
    if (taken != 1) return Unfit(chain_file, "cannot be used: " + OpenSslReason());
  }
  if (absl::Status dates = CheckDates(chain->front().get(), chain_file); !dates.ok()) return dates;
  return TextOf([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key->get(), nullptr, nullptr, 0, nullptr, nullptr);
    for (const auto& certificate : *chain) PEM_write_bio_X509(out, certificate.get());
  });
}

absl::StatusOr<std::string> ReadAuthorities(const TlsFiles& files) {
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  const std::string& path = files.client_authorities;
  const std::string file = "--tls-client-ca " + path;
  const auto authorities = ReadCertificates(path, file);
  if (!authorities.ok()) return authorities.status();
  // A bundle may well keep some that have expired.
  const auto valid = [&](const auto& authority) { return CheckDates(authority.get(), file).ok(); };
  if (std::ranges::none_of(*authorities, valid))
    return CheckDates(authorities->front().get(), file);
  return TextOf([&](BIO* out) {
    for (const auto& authority : *authorities) PEM_write_bio_X509_AUX(out, authority.get());
  });
}

}  // namespace luad::server

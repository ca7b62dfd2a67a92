#include "client/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "client/address.h"
#include "common/utf8.h"

namespace luad::client {
namespace {

using Cause = TlsFault::Cause;

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};

using Bio = std::unique_ptr<BIO, Freer<BIO_free_all>>;
using Certificate = std::unique_ptr<X509, Freer<X509_free>>;
using Key = std::unique_ptr<EVP_PKEY, Freer<EVP_PKEY_free>>;
using Context = std::unique_ptr<SSL_CTX, Freer<SSL_CTX_free>>;

constexpr time_t kProbeSeconds = 4;
constexpr unsigned kNapMs = 10;
constexpr size_t kShownNameBytes = 300;
constexpr std::array<unsigned char, 3> kHttp2 = {2, 'h', '2'};

Bio Reading(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// OpenSSL would ask for one on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  const Bio text = Reading(pem);
  std::vector<Certificate> all;
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, NoPassword, nullptr)) {
    all.emplace_back(next);
  }
  return all;
}

std::string ReasonOf(unsigned long error) {
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "the connection was closed";
}

absl::Status Identify(SSL_CTX* context, const TlsOptions& options) {
  if (options.certificate.empty() || options.key.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key go together");
  }
  const std::vector<Certificate> chain = ReadCertificates(options.certificate);
  if (chain.empty()) return absl::InvalidArgumentError("the client certificate is not in PEM");
  const Key key(PEM_read_bio_PrivateKey(Reading(options.key).get(), nullptr, NoPassword, nullptr));
  if (!key) {
    return absl::InvalidArgumentError(
        "the client's key is not a private key in PEM, or is encrypted");
  }
  if (X509_check_private_key(chain.front().get(), key.get()) != 1) {
    return absl::InvalidArgumentError("the client's key does not belong to its certificate");
  }
  if (SSL_CTX_use_cert_and_key(context, chain.front().get(), key.get(), nullptr, 1) != 1) {
    return absl::InvalidArgumentError("the client certificate cannot be used: " +
                                      ReasonOf(ERR_peek_last_error()));
  }
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  return absl::OkStatus();
}

absl::StatusOr<Context> MakeContext(const TlsOptions& options) {
  Context context(SSL_CTX_new(TLS_client_method()));
  if (!context) return absl::InternalError("cannot set up TLS: " + ReasonOf(ERR_peek_last_error()));
  if (!options.authorities.empty()) {
    const std::vector<Certificate> authorities = ReadCertificates(options.authorities);
    if (authorities.empty()) {
      return absl::InvalidArgumentError("the authorities to trust hold no certificate in PEM");
    }
    for (const Certificate& authority : authorities) {
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
    }
  }
  if (!options.certificate.empty() || !options.key.empty()) {
    if (absl::Status status = Identify(context.get(), options); !status.ok()) return status;
  }
  return context;
}

template <typename Print>
std::string Printed(Print print) {
  const Bio memory(BIO_new(BIO_s_mem()));
  print(memory.get());
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(memory.get(), &bytes));
  return Abridge({bytes, size}, kShownNameBytes);
}

std::string NameOf(const X509_NAME* name) {
  return Printed([&](BIO* out) { X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253); });
}

std::string NamesIn(const X509* certificate) {
  const int at = X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1);
  if (at < 0) return NameOf(X509_get_subject_name(certificate));
  return Printed([&](BIO* out) { X509V3_EXT_print(out, X509_get_ext(certificate, at), 0, 0); });
}

// One attempt to connect, and what was seen on the way.
class Probe {
 public:
  Probe(SSL_CTX* context, const std::string& place, std::string name)
      : name_(std::move(name)), socket_(BIO_new_connect(place.c_str())), ssl_(SSL_new(context)) {
    BIO_set_nbio(socket_.get(), 1);
    BIO_up_ref(socket_.get());
    SSL_set_bio(ssl(), socket_.get(), socket_.get());
    SSL_set_verify(ssl(), SSL_VERIFY_PEER, nullptr);
    SSL_set_alpn_protos(ssl(), kHttp2.data(), kHttp2.size());
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl()), name_.c_str()) != 1) {
      SSL_set1_host(ssl(), name_.c_str());
      SSL_set_tlsext_host_name(ssl(), name_.c_str());
    }
    // A client calls this only when the server asks for a certificate.
    SSL_set_cert_cb(
        ssl(),
        [](SSL* /*ssl*/, void* asked) {
          *static_cast<bool*>(asked) = true;
          return 1;
        },
        &asked_for_certificate_);
  }

  // Whether it was turned away by a server that it reached. Under TLS 1.3 a refused certificate
  // shows only after the handshake, so this also waits for the first byte of HTTP/2.
  bool Fails() {
    char byte = 0;
    if (!Await([&] { return BIO_do_connect(socket_.get()); })) return false;
    if (Await([&] { return SSL_connect(ssl()); }) &&
        Await([&] { return SSL_read(ssl(), &byte, 1); })) {
      return false;
    }
    return !timed_out_;
  }

  // Null unless the server speaks TLS.
  [[nodiscard]] const X509* server_certificate() const {
    const auto* chain = SSL_get_peer_cert_chain(ssl());
    return chain != nullptr ? sk_X509_value(chain, 0) : nullptr;
  }

  // After Fails.
  [[nodiscard]] std::optional<TlsFault> Fault() const {
    if (const long verdict = SSL_get_verify_result(ssl()); verdict != X509_V_OK) {
      return Distrust(verdict);
    }
    if (asked_for_certificate_) return Rejection();
    if (SSL_is_init_finished(ssl()) == 1) return std::nullopt;
    if (ERR_GET_REASON(error_) == SSL_R_WRONG_VERSION_NUMBER) {
      return TlsFault{Cause::kServerIsPlain, "it does not speak TLS"};
    }
    if (BIO_number_read(socket_.get()) == 0) {
      // Any fault looks like this, and anybody on the way can cause it: no reason to do without
      // TLS.
      return TlsFault{Cause::kOther,
                      "it hung up at once; it may be full, be unable to use its certificate, or "
                      "not speak TLS, so see its log"};
    }
    return TlsFault{Cause::kOther, "the TLS handshake failed: " + ReasonOf(error_)};
  }

 private:
  [[nodiscard]] SSL* ssl() const { return ssl_.get(); }

  template <typename Step>
  bool Await(Step step) {
    ERR_clear_error();
    while (step() <= 0) {
      error_ = ERR_peek_error();
      if (error_ != 0 || BIO_should_retry(socket_.get()) == 0) return false;
      timed_out_ = BIO_wait(socket_.get(), deadline_, kNapMs) <= 0;
      if (timed_out_) return false;
    }
    return true;
  }

  [[nodiscard]] TlsFault Distrust(long verdict) const {
    switch (server_certificate() != nullptr ? verdict : X509_V_ERR_UNSPECIFIED) {
      case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
      case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
      case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
      case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
        return {Cause::kUnknownAuthority,
                fmt::format("its certificate is signed by an unknown authority ({})",
                            NameOf(X509_get_issuer_name(server_certificate())))};
      case X509_V_ERR_HOSTNAME_MISMATCH:
      case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return {Cause::kWrongName, fmt::format("its certificate is not for the name {}, but for {}",
                                               name_, NamesIn(server_certificate()))};
      default:
        return {Cause::kOther, fmt::format("its certificate is not valid: {}",
                                           X509_verify_cert_error_string(verdict))};
    }
  }

  [[nodiscard]] TlsFault Rejection() const {
    const X509* own = SSL_get_certificate(ssl());
    if (own == nullptr) return {Cause::kCertificateNeeded, "it needs a client certificate"};
    if (X509_cmp_current_time(X509_get0_notAfter(own)) < 0) {
      return {Cause::kOther, "it refused the client certificate, which has expired"};
    }
    return {Cause::kCertificateRefused,
            fmt::format("it refused the client certificate, which is signed by {}",
                        NameOf(X509_get_issuer_name(own)))};
  }

  const std::string name_;
  const Bio socket_;
  const std::unique_ptr<SSL, Freer<SSL_free>> ssl_;
  const time_t deadline_ = std::time(nullptr) + kProbeSeconds;
  unsigned long error_ = 0;
  bool timed_out_ = false;
  bool asked_for_certificate_ = false;
};

}  // namespace

absl::Status CheckTlsOptions(const TlsOptions& options) {
  if (!std::ranges::all_of(options.server_name, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        fmt::format("the server name '{}' is not a host's name", options.server_name));
  }
  absl::Status status = MakeContext(options).status();
  ERR_clear_error();  // gRPC would take what is left on this thread for its own errors.
  return status;
}

std::optional<TlsFault> FindTlsFault(const std::string& place, const TlsOptions* options) {
  const TlsOptions used = options != nullptr ? *options : TlsOptions();
  const absl::StatusOr<Context> context = MakeContext(used);
  if (!context.ok()) return std::nullopt;
  if (options != nullptr && used.authorities.empty()) {
    SSL_CTX_set_default_verify_paths(context->get());
  }
  Probe probe(context->get(), place,
              used.server_name.empty() ? std::string(HostOf(place)) : used.server_name);
  const bool failed = probe.Fails();
  ERR_clear_error();
  if (options != nullptr) return failed ? probe.Fault() : std::nullopt;
  if (probe.server_certificate() == nullptr) return std::nullopt;
  return TlsFault{Cause::kServerWantsTls, "it speaks only TLS"};
}

}  // namespace luad::client

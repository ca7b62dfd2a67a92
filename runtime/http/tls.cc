#include "runtime/http/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <string_view>

namespace luad::http {
namespace {

CURLcode OnNewContext(CURL* /*transfer*/, void* context, void* authorities) {
  return SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(context), authorities) == 1
             ? CURLE_OK
             : CURLE_OUT_OF_MEMORY;
}

}  // namespace

absl::Status Tls::Open(const std::filesystem::path& ca_file) {
  const char* library = curl_version_info(CURLVERSION_NOW)->ssl_version;
  if (library == nullptr || !std::string_view(library).starts_with("OpenSSL")) {
    return absl::FailedPreconditionError("libcurl must be built with OpenSSL");
  }
  authorities_.reset(X509_STORE_new());
  // As in curl, an authority need not be a root to be trusted.
  X509_STORE_set_flags(authorities_.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (ca_file.empty() || X509_STORE_load_file(authorities_.get(), ca_file.c_str()) == 1) {
    return absl::OkStatus();
  }
  const unsigned long error = ERR_peek_error();
  ERR_clear_error();
  const std::string what = fmt::format("cannot read the CA file {}", ca_file.string());
  return ERR_SYSTEM_ERROR(error)
             ? absl::ErrnoToStatus(ERR_GET_REASON(error), what)
             : absl::InvalidArgumentError(what + ": expected certificates in PEM form");
}

void Tls::Configure(CURL* transfer) {
  // Not in Open, since it would take longer than all the rest of the daemon's start.
  std::call_once(system_authorities_, X509_STORE_set_default_paths, authorities_.get());
  curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYPEER, 1L);
  curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYHOST, 2L);
  curl_easy_setopt(transfer, CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  curl_easy_setopt(transfer, CURLOPT_CAINFO, static_cast<char*>(nullptr));
  curl_easy_setopt(transfer, CURLOPT_CAPATH, static_cast<char*>(nullptr));
  curl_easy_setopt(transfer, CURLOPT_SSL_CTX_FUNCTION, OnNewContext);
  curl_easy_setopt(transfer, CURLOPT_SSL_CTX_DATA, authorities_.get());
}

}  // namespace luad::http

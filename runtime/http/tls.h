// What all TLS connections share: the authorities that are trusted, and sessions to resume.

#pragma once

#include <curl/curl.h>
#include <openssl/x509_vfy.h>

#include <filesystem>

#include "absl/status/status.h"
#include "runtime/http/owned.h"

namespace luad::http {

// Left to itself, libcurl may parse all the system's certificates again for each connection, while
// every other request waits. For the loop's thread, once that runs.
class Tls {
 public:
  // Trusts the authorities in `ca_file`, unless that is empty, besides the system's.
  absl::Status Open(const std::filesystem::path& ca_file);

  // Makes a transfer verify the certificate and its host name.
  void Configure(CURL* transfer);

 private:
  Owned<X509_STORE, X509_STORE_free> authorities_;
  Owned<CURLSH, curl_share_cleanup> sessions_;
  bool has_system_authorities_ = false;
};

}  // namespace luad::http

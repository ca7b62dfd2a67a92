// What all TLS connections share: the authorities that are trusted.

#pragma once

#include <curl/curl.h>
#include <openssl/x509_vfy.h>

#include <filesystem>
#include <mutex>

#include "absl/status/status.h"
#include "runtime/http/owned.h"

namespace luad::http {

// Left to itself, libcurl may parse all the system's certificates again for each connection, while
// every other request waits. Thread-safe, once it is open.
class Tls {
 public:
  // Trusts the authorities in `ca_file`, unless that is empty, besides the system's.
  absl::Status Open(const std::filesystem::path& ca_file);

  // Makes a transfer verify the certificate and its host name.
  void Configure(CURL* transfer);

 private:
  Owned<X509_STORE, X509_STORE_free> authorities_;
  std::once_flag system_authorities_;
};

}  // namespace luad::http

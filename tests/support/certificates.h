// Certificates that are made when a test runs, so that none is checked in or ever expires.

#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/temp_dir.h"

struct evp_pkey_st;
struct x509_st;

namespace luad::test {

class Certificate {
 public:
  // A new authority, which signs itself.
  Certificate();
  explicit Certificate(const char* curve);

  // One that this authority signs for `names`, such as "IP:127.0.0.1,DNS:localhost". With a
  // negative lifetime it has expired.
  [[nodiscard]] Certificate Issue(const std::string& names,
                                  std::chrono::seconds lifetime = std::chrono::hours(1)) const;

  // What a CA file holds.
  [[nodiscard]] std::string Pem() const;
  [[nodiscard]] std::string Der() const;
  // What a key file holds. With a password it is encrypted.
  [[nodiscard]] std::string KeyPem(std::string password = {}) const;

  [[nodiscard]] evp_pkey_st* key() const { return key_.get(); }
  [[nodiscard]] x509_st* x509() const { return x509_.get(); }

 private:
  Certificate(const Certificate* authority, const std::string& names, std::chrono::seconds lifetime,
              const char* curve = "P-256");

  std::shared_ptr<evp_pkey_st> key_;
  std::shared_ptr<x509_st> x509_;
};

// The files of a new authority, and of a server on loopback and a client that it has signed:
//   TlsFiles tls;
//   Daemon daemon({.flags = tls.DaemonFlags()});
struct TlsFiles {
  [[nodiscard]] std::vector<std::string> DaemonFlags() const {
    return {"--tls-cert", server_cert, "--tls-key", server_key};
  }
  // For a daemon that also demands a certificate of its clients.
  [[nodiscard]] std::vector<std::string> MutualDaemonFlags() const {
    return {"--tls-cert", server_cert, "--tls-key", server_key, "--tls-client-ca", ca};
  }

  TempDir dir;
  Certificate authority;
  Certificate server = authority.Issue("IP:127.0.0.1,IP:::1,DNS:localhost");
  Certificate client = authority.Issue("DNS:client");
  // Paths.
  std::string ca = dir.Write("ca.pem", authority.Pem());
  std::string server_cert = dir.Write("server.pem", server.Pem());
  std::string server_key = dir.Write("server.key", server.KeyPem());
  std::string client_cert = dir.Write("client.pem", client.Pem());
  std::string client_key = dir.Write("client.key", client.KeyPem());
};

}  // namespace luad::test

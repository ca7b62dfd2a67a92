// Certificates that are made when a test runs, so that none is checked in or ever expires.

#pragma once

#include <chrono>
#include <memory>
#include <string>

struct evp_pkey_st;
struct x509_st;

namespace luad::test {

class Certificate {
 public:
  // A new authority, which signs itself.
  Certificate();

  // One that this authority signs for `names`, such as "IP:127.0.0.1,DNS:localhost". With a
  // negative lifetime it has expired.
  [[nodiscard]] Certificate Issue(const std::string& names,
                                  std::chrono::seconds lifetime = std::chrono::hours(1)) const;

  // What a CA file holds.
  [[nodiscard]] std::string Pem() const;

  [[nodiscard]] evp_pkey_st* key() const { return key_.get(); }
  [[nodiscard]] x509_st* x509() const { return x509_.get(); }

 private:
  Certificate(const Certificate* authority, const std::string& names,
              std::chrono::seconds lifetime);

  std::shared_ptr<evp_pkey_st> key_;
  std::shared_ptr<x509_st> x509_;
};

}  // namespace luad::test

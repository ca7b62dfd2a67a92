// Gathers a response from libcurl, within the limits.

#pragma once

#include <curl/curl.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "luad/http.h"

namespace luad::http {

class ResponseReader {
 public:
  // Is asked before the response takes more memory.
  class Payer {
   public:
    virtual bool Pay(size_t bytes) = 0;

   protected:
    ~Payer() = default;
  };

  // Reads what `transfer` receives, and must outlast its run.
  ResponseReader(CURL* transfer, const HttpLimits& limits, bool follow_redirects, Payer& payer);
  ResponseReader(const ResponseReader&) = delete;
  ResponseReader& operator=(const ResponseReader&) = delete;

  // For after a whole response to any method but HEAD.
  void EndBody();

  HttpResponse& response() { return response_; }
  // Whether all the headers of the final response have come.
  [[nodiscard]] bool has_headers() const { return response_.status >= 200; }
  // Where a redirect that is to be followed leads, or null. Its body is not kept.
  [[nodiscard]] const std::string* location() const { return location_; }
  // Whether the reader cut the transfer off, rather than read a long body only to drop it.
  [[nodiscard]] bool skipped_body() const;
  // Why the reader made the transfer fail, or empty.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  template <bool (ResponseReader::*kMethod)(std::string_view)>
  static size_t Receive(char* bytes, size_t /*one*/, size_t size, void* reader) {
    return (static_cast<ResponseReader*>(reader)->*kMethod)({bytes, size}) ? size : 0;
  }

  bool OnLine(std::string_view line);
  void AddHeader(std::string_view line);
  bool EndHeaders();
  bool OnBody(std::string_view bytes);
  bool BeginBody();
  // A header's value in lower case, or "identity" if it has none.
  [[nodiscard]] std::string Coding(std::string_view name) const;
  [[nodiscard]] bool NamesCompression() const;
  bool RefuseSize(std::string_view what, size_t limit);
  bool Refuse(std::string reason);

  CURL* const transfer_;
  const HttpLimits& limits_;
  const bool follow_redirects_;
  Payer& payer_;
  HttpResponse response_;
  // The later values of headers that can have only one.
  std::vector<std::pair<std::string, std::string>> repeats_;
  std::string* last_value_ = nullptr;
  const std::string* location_ = nullptr;
  size_t header_bytes_ = 0;
  size_t body_bytes_ = 0;
  bool in_headers_ = false;
  std::string refusal_;
};

}  // namespace luad::http

// Gathers a response from libcurl, within the limits.

#pragma once

#include <curl/curl.h>

#include <string>
#include <string_view>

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

  HttpResponse& response() { return response_; }
  // Whether all the headers of the final response have come.
  [[nodiscard]] bool has_headers() const { return response_.status >= 200; }
  // Where a redirect that is to be followed leads, or null. Its body is not kept.
  [[nodiscard]] const std::string* location() const { return location_; }
  // Why the reader made the transfer fail, or empty.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  template <bool (ResponseReader::*kMethod)(std::string_view)>
  static size_t Receive(char* bytes, size_t /*one*/, size_t size, void* reader) {
    return (static_cast<ResponseReader*>(reader)->*kMethod)({bytes, size}) ? size : 0;
  }

  bool OnLine(std::string_view line);
  void AddHeader(std::string_view line);
  void EndHeaders();
  bool OnBody(std::string_view bytes);
  bool Refuse(std::string_view what, size_t limit);

  CURL* const transfer_;
  const HttpLimits& limits_;
  const bool follow_redirects_;
  Payer& payer_;
  HttpResponse response_;
  std::string* last_value_ = nullptr;
  const std::string* location_ = nullptr;
  size_t header_bytes_ = 0;
  size_t body_bytes_ = 0;
  bool in_headers_ = false;
  std::string refusal_;
};

}  // namespace luad::http

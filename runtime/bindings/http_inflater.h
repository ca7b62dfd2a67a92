// Decompresses a response's body in the script's own task, where the time and the memory count
// against the script, and where it can be set aside and stopped.

#pragma once

#include <zlib.h>

#include <cstdint>
#include <lua.hpp>
#include <string_view>

#include "luad/limits.h"

namespace luad {

// For one body. It must be owned by something that outlives a raise.
class HttpInflater {
 public:
  enum class Result : uint8_t { kDone, kCutShort, kCorrupt, kTooLarge };

  // About what zlib holds, with its window.
  static constexpr size_t kWorkBytes = 40 * kKiB;

  HttpInflater() = default;
  HttpInflater(const HttpInflater&) = delete;
  HttpInflater& operator=(const HttpInflater&) = delete;
  ~HttpInflater() { inflateEnd(&stream_); }

  // Pushes what `packed` holds, in gzip's or zlib's format. Unless that is kDone, the caller must
  // drop what has been pushed. Can raise and be set aside.
  Result Push(lua_State* L, std::string_view packed, size_t most_bytes);

 private:
  z_stream stream_{};
};

}  // namespace luad

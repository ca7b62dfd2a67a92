#include "runtime/bindings/http_inflater.h"

#include <algorithm>

namespace luad {
namespace {

// A step is bounded on both sides, since any amount of input may give no output at all.
constexpr size_t kStepInputBytes = 16 * kKiB;
constexpr size_t kStepOutputBytes = 64 * kKiB;

// Added to the window's size, it has zlib tell the two formats apart.
constexpr int kEitherFormat = 32;

constexpr const char* kNoMemory = "not enough memory";

}  // namespace

HttpInflater::Result HttpInflater::Push(lua_State* L, std::string_view packed, size_t most_bytes) {
  if (inflateInit2(&stream_, MAX_WBITS + kEitherFormat) != Z_OK) luaL_error(L, kNoMemory);
  luaL_Buffer plain;
  luaL_buffinit(L, &plain);
  for (int code = Z_OK; code != Z_STREAM_END || !packed.empty();) {
    // A gzip file may have several members.
    if (code == Z_STREAM_END) inflateReset(&stream_);
    const size_t input = std::min(packed.size(), kStepInputBytes);
    // Room for a small body would otherwise be mostly waste.
    const size_t room = std::min(luaL_bufflen(&plain) + 4 * input + 1, kStepOutputBytes);
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    stream_.avail_in = static_cast<uInt>(input);
    stream_.next_out = reinterpret_cast<Bytef*>(luaL_prepbuffsize(&plain, room));
    stream_.avail_out = static_cast<uInt>(room);
    code = inflate(&stream_, Z_NO_FLUSH);
    packed.remove_prefix(input - stream_.avail_in);
    luaL_addsize(&plain, room - stream_.avail_out);
    if (luaL_bufflen(&plain) > most_bytes) return Result::kTooLarge;
    if (code == Z_MEM_ERROR) luaL_error(L, kNoMemory);
    if (code == Z_BUF_ERROR) return Result::kCutShort;
    if (code != Z_OK && code != Z_STREAM_END) return Result::kCorrupt;
    luad_poll(L);
  }
  luaL_pushresult(&plain);
  return Result::kDone;
}

}  // namespace luad

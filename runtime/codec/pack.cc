#include "runtime/codec/pack.h"

#include <array>
#include <bit>
#include <cstring>
#include <msgpack/pack.hpp>
#include <new>
#include <variant>

#include "runtime/codec/packed_reader.h"
#include "runtime/codec/walk.h"

namespace luad::codec {
namespace {

// A tag and 64 bits.
constexpr size_t kMaxTokenBytes = 9;

// Where msgpack::packer writes one token. The caller has made room.
struct Cursor {
  void write(const char* bytes, size_t size) {
    std::memcpy(at, bytes, size);
    at += size;
  }

  template <typename Unsigned>
  void WriteBigEndian(Unsigned bits) {
    for (size_t i = 0; i < sizeof bits; ++i) {
      at[i] = static_cast<char>(bits >> (8 * (sizeof bits - 1 - i)));
    }
    at += sizeof bits;
  }

  char* at;
};

using Packer = msgpack::packer<Cursor>;

// Runs `allocate`, and turns C++'s way of running out of memory into an error of Lua's.
template <typename Allocate>
void AllocateOrRaise(lua_State* L, Allocate allocate) {
  try {
    allocate();
    return;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): longjmp cannot leave a catch.
  }
  luaL_error(L, "not enough memory");
}

class PackedFormat {
 public:
  static constexpr std::string_view kVerb = "sent";

  PackedFormat(Output& out, Value& value, const ChannelCodec* channels)
      : out_(out), value_(value), channels_(channels) {}

  void Null() {
    Put([](Cursor& to) { Packer(to).pack_nil(); });
  }

  void Boolean(bool value) {
    Put([value](Cursor& to) { value ? Packer(to).pack_true() : Packer(to).pack_false(); });
  }

  void Integer(int64_t value) {
    Put([value](Cursor& to) { Packer(to).pack_int64(value); });
  }

  // Not pack_double, which writes 1.0 as an integer.
  bool Float(double value) {
    Put([value](Cursor& to) {
      to.WriteBigEndian(uint8_t{0xcb});
      to.WriteBigEndian(std::bit_cast<uint64_t>(value));
    });
    return true;
  }

  bool String(std::string_view value) {
    if (!out_.Fits(value.size())) return false;
    const bool is_text = IsUtf8(out_.L, value);
    const auto size = static_cast<uint32_t>(value.size());
    Put([=](Cursor& to) { is_text ? Packer(to).pack_str(size) : Packer(to).pack_bin(size); });
    out_.bytes.Append(value);
    return true;
  }

  bool TryUserdata(int index) {
    const auto* channel = channels_ == nullptr ? nullptr : channels_->to(out_.L, index);
    if (channel == nullptr) return false;
    const auto position = static_cast<uint32_t>(value_.channels.size());
    AllocateOrRaise(out_.L, [&] { value_.channels.push_back(*channel); });
    Put([position](Cursor& to) {
      Packer(to).pack_ext(sizeof position, kChannelExtension);
      to.WriteBigEndian(position);
    });
    return true;
  }

  void BeginArray(size_t size) {
    Put([size](Cursor& to) { Packer(to).pack_array(static_cast<uint32_t>(size)); });
  }
  void BeforeItem(int64_t /*position*/) {}
  void EndArray() {}

  // Leaves one byte for the header, which is enough for most maps, and returns its offset.
  size_t BeginMap() {
    out_.bytes.Push(0);
    return out_.bytes.size() - 1;
  }

  bool MapKey(const Key& key) {
    if (const auto* text = std::get_if<std::string_view>(&key)) return String(*text);
    if (const auto* number = std::get_if<double>(&key)) return Float(*number);
    if (const auto* integer = std::get_if<int64_t>(&key)) Integer(*integer);
    if (const auto* boolean = std::get_if<bool>(&key)) Boolean(*boolean);
    return true;
  }

  bool EndMap(size_t offset, size_t size) {
    std::array<char, kMaxTokenBytes> header{};
    Cursor cursor{header.data()};
    Packer(cursor).pack_map(static_cast<uint32_t>(size));
    if (const size_t extra = cursor.at - header.data() - 1; extra > 0) {
      char* end = out_.bytes.Reserve(extra);
      char* entries = out_.bytes.begin() + offset + 1;
      std::memmove(entries + extra, entries, end - entries);
      std::memcpy(entries, &header[1], extra);
      out_.bytes.SetEnd(end + extra);
    }
    out_.bytes.begin()[offset] = header[0];
    return true;
  }

 private:
  template <typename Write>
  void Put(Write write) {
    Cursor cursor{out_.bytes.Reserve(kMaxTokenBytes)};
    write(cursor);
    out_.bytes.SetEnd(cursor.at);
  }

  Output& out_;
  Value& value_;
  const ChannelCodec* channels_;
};

// The bytes are gathered in Lua's memory and copied at the end, so that a value which is refused
// was charged for, and one which waits in a queue has no spare capacity.
template <typename Write>
bool PackWith(lua_State* L, std::string_view root, const ValueLimits& limits, Value& value,
              const ChannelCodec* channels, Write write) {
  value.packed.clear();
  value.channels.clear();
  luaL_checkstack(L, kWalkStackSlots, nullptr);
  const int top = lua_gettop(L);
  Output out(L, limits);
  PackedFormat format(out, value, channels);
  if (!write(out, format)) {
    value.channels.clear();
    lua_settop(L, top);
    out.PushFault(root);
    return false;
  }
  if (out.bytes.size() > value.packed.capacity()) {
    AllocateOrRaise(L, [&] { value.packed.reserve(out.bytes.size()); });
  }
  ForEachPiece(L, out.bytes.bytes(), [&](std::string_view piece) { value.packed.append(piece); });
  lua_settop(L, top);
  return true;
}

[[gnu::noinline]] bool PackAny(lua_State* L, int index, std::string_view root,
                               const ValueLimits& limits, Value& value,
                               const ChannelCodec* channels) {
  index = lua_absindex(L, index);
  return PackWith(L, root, limits, value, channels, [index](Output& out, PackedFormat& format) {
    return Walk(out, format).Write(index);
  });
}

}  // namespace
}  // namespace luad::codec

namespace luad {

bool Pack(lua_State* L, int index, std::string_view root, const ValueLimits& limits, Value& out,
          const ChannelCodec* channels) {
  if (!lua_isinteger(L, index) || limits.bytes < codec::kMaxTokenBytes) {
    return codec::PackAny(L, index, root, limits, out, channels);
  }
  // Channels carry integers so often that they skip the set-up of a walk. Any string has room.
  out.channels.clear();
  out.packed.resize(codec::kMaxTokenBytes);
  codec::Cursor cursor{out.packed.data()};
  codec::Packer(cursor).pack_int64(lua_tointeger(L, index));
  out.packed.resize(cursor.at - out.packed.data());
  return true;
}

bool PackList(lua_State* L, int first, std::string_view noun, const ValueLimits& limits, Value& out,
              const ChannelCodec* channels) {
  first = lua_absindex(L, first);
  const int count = std::max(lua_gettop(L) - first + 1, 0);
  return codec::PackWith(L, noun, limits, out, channels,
                         [=](codec::Output& output, codec::PackedFormat& format) {
                           format.BeginArray(count);
                           for (int i = 0; i < count; ++i) {
                             if (!codec::Walk(output, format).Write(first + i))
                               return output.fault.InList(i + 1);
                             luad_poll(L);
                           }
                           return true;
                         });
}

}  // namespace luad

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <span>
#include <variant>

#include "runtime/codec/json.h"
#include "runtime/codec/walk.h"

namespace luad::codec {
namespace {

char* FormatInteger(char* out, int64_t value) {
  return std::to_chars(out, out + kMaxNumberBytes, value).ptr;
}

// An object's members are written as the table gives them, and put in order when it ends. Sorting
// the keys first would mean anchoring every key and value meanwhile, or looking each up again.
class JsonFormat {
 public:
  static constexpr std::string_view kVerb = "encoded";

  explicit JsonFormat(Output& out) : L_(out.L), out_(out), members_(L_), keys_(L_) {}

  void Null() { out_.bytes.Append("null"); }
  void Boolean(bool value) { value ? out_.bytes.Append("true") : out_.bytes.Append("false"); }

  void Integer(int64_t value) {
    out_.bytes.SetEnd(FormatInteger(out_.bytes.Reserve(kMaxNumberBytes), value));
  }

  bool Float(double value) {
    if (!CheckFinite(value, "")) return false;
    out_.bytes.SetEnd(FormatFloat(out_.bytes.Reserve(kMaxNumberBytes), value));
    return true;
  }

  bool String(std::string_view value) { return Quoted(value, "a string"); }
  static bool TryUserdata(int /*index*/) { return false; }

  void BeginArray(size_t /*size*/) { out_.bytes.Push('['); }
  void BeforeItem(int64_t position) {
    if (position > 1) out_.bytes.Push(',');
  }
  void EndArray() { out_.bytes.Push(']'); }

  // Returns the offset of the object's text.
  size_t BeginMap() { return out_.bytes.size(); }

  bool MapKey(const Key& key) {
    if (const auto* text = std::get_if<std::string_view>(&key)) return BeginMember(*text);
    std::array<char, kMaxNumberBytes> digits{};
    if (const auto* integer = std::get_if<int64_t>(&key)) {
      return BeginMember({digits.data(), FormatInteger(digits.data(), *integer)});
    }
    if (const auto* number = std::get_if<double>(&key)) {
      return CheckFinite(*number, " as a key") &&
             BeginMember({digits.data(), FormatFloat(digits.data(), *number)});
    }
    return out_.fault.Fail({"a boolean cannot be encoded as a key"});
  }

  bool EndMap(size_t offset, size_t size) {
    if (size == 0) {
      out_.bytes.Append("{}");
      return true;
    }
    const std::span members(members_.end() - size, size);
    const size_t keys_offset = members.front().key_offset;
    if (!Sort(members, offset)) return false;
    members_.SetEnd(members.data());
    keys_.SetEnd(keys_.begin() + keys_offset);
    out_.bytes.begin()[offset] = '{';
    out_.bytes.Push('}');
    return true;
  }

 private:
  // A member of an object that is still open. Its text is `,"key":value`.
  struct Member {
    uint64_t key_start;  // The first bytes, big-endian, which settle most comparisons.
    uint32_t key_offset;
    uint32_t key_size;
    uint32_t text_offset;
    uint32_t text_size;  // Set by Sort.
  };

  bool CheckFinite(double value, std::string_view use) {
    return std::isfinite(value) ||
           out_.fault.Fail({std::isnan(value) ? "NaN" : "infinity", " cannot be encoded", use});
  }

  bool Quoted(std::string_view text, std::string_view kind) {
    if (!out_.Fits(text.size())) return false;
    if (!IsUtf8(L_, text)) return out_.fault.Fail({kind, " that is not UTF-8 cannot be encoded"});
    out_.bytes.Push('"');
    for (;;) {
      const size_t plain = PolledPrefix<UnescapedPrefix>(L_, text);
      out_.bytes.Append(text.substr(0, plain));
      if (plain == text.size()) break;
      Escape(text[plain]);
      text.remove_prefix(plain + 1);
      if (!out_.Fits(text.size())) return false;
      luad_poll(L_);
    }
    out_.bytes.Push('"');
    return true;
  }

  void Escape(char byte) {
    // The letter after the backslash, for each control character.
    static constexpr std::string_view kLetters = "uuuuuuuubtnufruuuuuuuuuuuuuuuuuu";
    static constexpr std::string_view kHex = "0123456789abcdef";
    const char letter = byte < ' ' ? kLetters[byte] : byte;
    char* out = out_.bytes.Reserve(6);
    *out++ = '\\';
    *out++ = letter;
    if (letter == 'u') {
      for (const char digit : {'0', '0', kHex[byte >> 4], kHex[byte & 15]}) *out++ = digit;
    }
    out_.bytes.SetEnd(out);
  }

  bool BeginMember(std::string_view key) {
    Member member = {.key_start = 0,
                     .key_offset = static_cast<uint32_t>(keys_.size()),
                     .key_size = static_cast<uint32_t>(key.size()),
                     .text_offset = static_cast<uint32_t>(out_.bytes.size()),
                     .text_size = 0};
    out_.bytes.Push(',');
    if (!Quoted(key, "a key")) return false;
    out_.bytes.Push(':');
    for (size_t i = 0; i < std::min<size_t>(key.size(), 8); ++i) {
      member.key_start |= uint64_t{static_cast<uint8_t>(key[i])} << (56 - 8 * i);
    }
    members_.Push(member);
    keys_.Append(key);
    return true;
  }

  std::string_view KeyOf(const Member& member) {
    return {keys_.begin() + member.key_offset, member.key_size};
  }

  // Orders the members, whose text runs from `offset` to the end of the output.
  bool Sort(std::span<Member> members, size_t offset) {
    const auto less = [this](const Member& a, const Member& b) {
      luad_poll(L_);
      return a.key_start != b.key_start ? a.key_start < b.key_start : KeyOf(a) < KeyOf(b);
    };
    const auto not_less = std::not_fn(less);
    if (std::adjacent_find(members.begin(), members.end(), not_less) == members.end()) return true;

    auto end = static_cast<uint32_t>(out_.bytes.size());
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      member->text_size = end - member->text_offset;
      end = member->text_offset;
      luad_poll(L_);
    }
    std::sort(members.begin(), members.end(), less);
    const auto twin = std::adjacent_find(members.begin(), members.end(), not_less);
    if (twin != members.end()) {
      return out_.fault.Fail({"two keys collide as ", DescribeKey(KeyOf(*twin)).view()});
    }

    // The keys have served, so their scratch can hold the text while it is rearranged.
    const std::string_view text = out_.bytes.bytes().substr(offset);
    char* copy = keys_.Reserve(text.size());
    PolledCopy(L_, text, copy);
    char* out = out_.bytes.begin() + offset;
    for (const Member& member : members) {
      out = PolledCopy(L_, {copy + (member.text_offset - offset), member.text_size}, out);
      luad_poll(L_);
    }
    return true;
  }

  lua_State* L_;
  Output& out_;
  Scratch<Member, 64> members_;
  Scratch<char, 4 * kKiB> keys_;  // Unescaped, since escapes would sort differently.
};

}  // namespace
}  // namespace luad::codec

namespace luad {

bool EncodeJson(lua_State* L, int index, std::string_view root, const ValueLimits& limits) {
  index = lua_absindex(L, index);
  luaL_checkstack(L, codec::kWalkStackSlots, nullptr);
  const int result = lua_gettop(L) + 1;
  codec::Output out(L, limits);
  codec::JsonFormat format(out);
  const bool ok = codec::Walk(out, format).Write(index);
  lua_settop(L, result);
  if (ok) {
    lua_pushlstring(L, out.bytes.begin(), out.bytes.size());
  } else {
    out.PushFault(root);
  }
  lua_replace(L, result);
  return ok;
}

}  // namespace luad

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

  // Where an object's text and its keys begin.
  struct Start {
    size_t text_offset;
    size_t keys_offset;
  };

  Start BeginMap() { return {out_.bytes.size(), keys_.size()}; }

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

  bool EndMap(Start start, size_t size) {
    if (size == 0) {
      out_.bytes.Append("{}");
      return true;
    }
    const std::span members(members_.end() - size, size);
    if (!Sort(members, start.text_offset)) return false;
    members_.SetEnd(members.data());
    keys_.SetEnd(keys_.begin() + start.keys_offset);
    out_.bytes.begin()[start.text_offset] = '{';
    out_.bytes.Push('}');
    return true;
  }

 private:
  static constexpr uint32_t kKeyInText = UINT32_MAX;

  // A member of an object that is still open. Its text is `,"key":value`.
  struct Member {
    uint64_t key_start;   // The first bytes, big-endian, which settle most comparisons.
    uint32_t key_offset;  // In keys_, or kKeyInText.
    uint32_t key_size;
    uint32_t text_offset;
    uint32_t text_size;  // Set by Sort.
  };

  bool CheckFinite(double value, std::string_view use) {
    return std::isfinite(value) ||
           out_.fault.Fail({std::isnan(value) ? "NaN" : "infinity", " cannot be encoded", use});
  }

  [[gnu::always_inline]] bool Quoted(std::string_view text, std::string_view kind) {
    const std::string_view head = text.substr(0, kKiB);
    char* out = out_.bytes.Reserve(head.size() + 9);
    *out++ = '"';
    const size_t plain = CopyPlainPrefix(head, out);
    if (plain < text.size()) {
      out_.bytes.SetEnd(out + plain);
      return FinishQuoted(text.substr(plain), kind);
    }
    out[plain] = '"';
    out_.bytes.SetEnd(out + plain + 1);
    return true;
  }

  [[gnu::noinline]] bool FinishQuoted(std::string_view text, std::string_view kind) {
    if (!out_.Fits(text.size())) return false;
    if (!IsUtf8(L_, text)) return out_.fault.Fail({kind, " that is not UTF-8 cannot be encoded"});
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
    const size_t offset = out_.bytes.size();
    out_.bytes.Push(',');
    if (!Quoted(key, "a key")) return false;
    const bool has_escapes = out_.bytes.size() - offset > key.size() + 3;
    out_.bytes.Push(':');
    members_.Push({.key_start = __builtin_bswap64(FirstWord(key)),
                   .key_offset = has_escapes ? static_cast<uint32_t>(keys_.size()) : kKeyInText,
                   .key_size = static_cast<uint32_t>(key.size()),
                   .text_offset = static_cast<uint32_t>(offset),
                   .text_size = 0});
    if (has_escapes) keys_.Append(key);
    return true;
  }

  std::string_view KeyOf(const Member& member) {
    return {member.key_offset == kKeyInText ? out_.bytes.begin() + member.text_offset + 2
                                            : keys_.begin() + member.key_offset,
            member.key_size};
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
    for (size_t i = members.size(); i-- > 0;) {
      members[i].text_size = end - members[i].text_offset;
      end = members[i].text_offset;
      luad_poll(L_);
    }
    std::sort(members.begin(), members.end(), less);
    const auto twin = std::adjacent_find(members.begin(), members.end(), not_less);
    if (twin != members.end()) {
      return out_.fault.Fail({"two keys collide as ", DescribeKey(KeyOf(*twin)).view()});
    }

    // The spare room of keys_ holds the text while it is rearranged.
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
  Scratch<char, 4 * kKiB> keys_;  // Those with escapes, whose text would sort differently.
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

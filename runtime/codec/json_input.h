// JSON text as a stream for RapidJSON's reader, which polls as it is read.

#pragma once

#include <rapidjson/stream.h>

#include <lua.hpp>
#include <string_view>

#include "runtime/codec/polled.h"
#include "runtime/codec/scratch.h"

namespace luad::codec {

// What all copies of a JsonStream share. It takes a slot of the Lua stack, as any Scratch does.
struct JsonInput {
  JsonInput(lua_State* L, std::string_view json) : text(json), unescaped(L) {}

  std::string_view text;  // A zero byte follows it, as it does every Lua string.
  Scratch<char, kKiB> unescaped;
  bool string_has_escapes = false;  // Of the string that was read last.
};

// The reader is told to parse in place, which lets the stream say where a string goes. One without
// escapes is skipped and handed over where it lies; the text is never written to.
class JsonStream {
 public:
  using Ch = char;

  JsonStream(lua_State* L, JsonInput& input) : L_(L), input_(&input), next_(input.text.data()) {}

  // The reader copies the stream out and back for each token, and only the position has to travel.
  // A copy of the whole would stall the processor on the position that was just stored.
  JsonStream(const JsonStream& other) : L_(other.L_), input_(other.input_), next_(other.next_) {}
  JsonStream& operator=(const JsonStream& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    next_ = other.next_;
    return *this;
  }

  [[nodiscard]] char Peek() const { return *next_; }
  [[nodiscard]] size_t Tell() const { return next_ - input_->text.data(); }

  char Take() {
    luad_poll(L_);
    return *next_++;
  }

  // Called after a string's opening quote, and at the start of a number.
  [[gnu::always_inline]] char* PutBegin() {
    char* const start = const_cast<char*>(next_);
    if (Tell() == 0 || next_[-1] != '"') return start;
    const std::string_view rest(next_, input_->text.size() - Tell());
    const size_t plain = PolledPrefix<UnescapedPrefix>(L_, rest);
    next_ += plain;
    input_->string_has_escapes = *next_ != '"';
    if (!input_->string_has_escapes) {
      out_ = input_->unescaped.begin();  // Takes the zero byte that ends the string.
      return start;
    }
    // No string of the text can be longer, so this allocates once at most.
    char* const copy = input_->unescaped.Reserve(rest.size() + 1);
    out_ = PolledCopy(L_, rest.substr(0, plain), copy);
    return copy;
  }

  void Put(char byte) { *out_++ = byte; }

  // The string's size with its zero byte, for which the closing quote stands in the text.
  size_t PutEnd(const char* start) const {
    return (input_->string_has_escapes ? out_ : next_) - start;
  }

 private:
  lua_State* L_;
  JsonInput* input_;
  const char* next_;
  char* out_ = nullptr;
};

}  // namespace luad::codec

// The reader then works on a copy in registers, and the original still points at a number's start
// when PutBegin is called for it.
template <>
struct rapidjson::StreamTraits<luad::codec::JsonStream> {
  static constexpr int copyOptimization = 1;  // NOLINT(readability-identifier-naming)
};

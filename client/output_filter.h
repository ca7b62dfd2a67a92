// What a script prints, made fit for a terminal.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace luad::client {

// What a script's output may do on a terminal. Every other control is shown as an escape.
enum class OutputStyle : uint8_t {
  kText,    // Start a line, and move to a tab stop.
  kStyled,  // Also set colours and rewrite its current line.
  kRaw,     // Anything.
};

// Output arrives in pieces, which may end within a character or a colour.
class OutputFilter {
 public:
  explicit OutputFilter(OutputStyle style) : style_(style) {}

  // What to show now. It holds back a few bytes at the end if their meaning depends on the next.
  std::string Pass(std::string_view bytes);
  // What to show before other text: those bytes, and the end of any colour.
  std::string Settle();

 private:
  OutputStyle style_;
  std::string held_;
  bool coloured_ = false;
};

// `shown` without the colours that it ends with.
std::string_view WithoutFinalColours(std::string_view shown);

}  // namespace luad::client

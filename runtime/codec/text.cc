#include "runtime/codec/text.h"

#include <fmt/compile.h>

#include <algorithm>

namespace luad::codec {

char* FormatFloat(char* out, double number) {
  char* end = fmt::format_to(out, FMT_COMPILE("{}"), number);
  if (std::all_of(out, end, [](char c) { return c == '-' || (c >= '0' && c <= '9'); })) {
    *end++ = '.';
    *end++ = '0';
  }
  return end;
}

}  // namespace luad::codec

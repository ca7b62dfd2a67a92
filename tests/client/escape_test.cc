#include "common/escape.h"

#include <array>

#include "client/output_filter.h"
#include "common/utf8.h"
#include "tests/client/testing.h"

namespace luad::client {
namespace {

using namespace std::string_literals;

TEST(Escape, SpellsOutWhatIsNotText) {
  EXPECT_EQ(Escape("a\n\t\r\0\x1B\x7F"s), R"(a\n\t\x0D\x00\x1B\x7F)");
  EXPECT_EQ(Escape("\xC2\x85\xC2\x9B \x9B"), R"(\u{85}\u{9B} \x9B)");
  EXPECT_EQ(Escape("\xE2\x80\xA8\xE2\x80\xA9"), R"(\u{2028}\u{2029})");
  EXPECT_EQ(Escape("\xE2\x80\xAE\xE2\x80\xAC\xE2\x81\xA6\xE2\x81\xA9\xE2\x80\x8F\xD8\x9C"),
            R"(\u{202E}\u{202C}\u{2066}\u{2069}\u{200F}\u{61C})");
  // An overlong ESC, a surrogate, a code past Unicode's last, and half a character.
  EXPECT_EQ(Escape("\xC0\x9B \xED\xA0\x80 \xF4\x90\x80\x80 \xE2\x82"),
            R"(\xC0\x9B \xED\xA0\x80 \xF4\x90\x80\x80 \xE2\x82)");
}

TEST(Escape, LeavesTextAlone) {
  const std::string text = "a\\n \"é\" שלום 漢 👩\u200D💻";
  EXPECT_EQ(Escape(text), text);
  EXPECT_EQ(Escape("a\n\tb\r", "\n\t"), "a\n\tb\\x0D");
}

// Mostly the pieces that sequences and characters are made of.
std::string Tricky(Random& random) {
  constexpr std::array kPieces = {"\x1B", "\x1B[", "]",    "31",   ";",    "m",    "K",    "A",
                                  "\r",   "\n",    "\xC2", "\x9B", "\xE2", "\x80", "\xAE", "😀"};
  std::string bytes = random.Bytes(3);
  for (size_t i = random.Below(20); i > 0; --i) bytes += random.Pick(kPieces);
  return bytes;
}

TEST(EscapeProperty, LeavesUtf8WithoutControlsAndIsStable) {
  Random random;
  for (int i = 0; i < 3000; ++i) {
    const std::string text = Escape(Tricky(random));
    for (std::string_view rest = text; !rest.empty();) {
      ASSERT_FALSE(IsControl(TakeCharacter(rest).code.value_or(0))) << text;
    }
    ASSERT_EQ(Escape(text), text);
  }
}

std::string Filtered(OutputStyle style, const std::string& bytes) {
  OutputFilter filter(style);
  const std::string shown = filter.Pass(bytes);
  return shown + filter.Settle();
}

TEST(OutputFilter, StyledOutputKeepsToItsLineAndLeavesNoColour) {
  EXPECT_EQ(Filtered(OutputStyle::kStyled, "\x1B[1;31ma\r\x1B[Kb\b\t\n"),
            "\x1B[1;31ma\r\x1B[Kb\b\t\n\x1B[0m");
  EXPECT_EQ(Filtered(OutputStyle::kStyled, "\x1B[A\x1B[2J\x1B[6n\x1B[>4;2m\x1B]0;t\a\x1B["),
            R"(\x1B[A\x1B[2J\x1B[6n\x1B[>4;2m\x1B]0;t\x07\x1B[)");
}

TEST(OutputFilter, HoldsBackLittle) {
  const std::string digits(100, '1');
  EXPECT_EQ(OutputFilter(OutputStyle::kStyled).Pass("\x1B[" + digits), "\\x1B[" + digits);
}

TEST(OutputFilter, TextHasOnlyLinesAndTabs) {
  EXPECT_EQ(Filtered(OutputStyle::kText, "\x1B[31ma\rb\b\t\r\n"), "\\x1B[31ma\\x0Db\\x08\t\n");
}

TEST(OutputFilterProperty, DoesNotDependOnWherePiecesEnd) {
  Random random;
  for (int i = 0; i < 3000; ++i) {
    const std::string bytes = Tricky(random);
    for (const OutputStyle style : {OutputStyle::kText, OutputStyle::kStyled}) {
      OutputFilter filter(style);
      std::string shown;
      for (size_t at = 0, size = 0; at < bytes.size(); at += size) {
        size = 1 + random.Below(4);
        shown += filter.Pass(bytes.substr(at, size));
      }
      ASSERT_EQ(shown + filter.Settle(), Filtered(style, bytes)) << Escape(bytes);
    }
  }
}

}  // namespace
}  // namespace luad::client

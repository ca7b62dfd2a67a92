#include "client/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <vector>

#include "absl/cleanup/cleanup.h"
#include "tests/client/testing.h"
#include "tests/support/temp_dir.h"

namespace luad::client {
namespace {

absl::StatusOr<std::vector<std::string>> LinesOfFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  std::vector<std::string> all;
  const absl::Status status =
      ReadLines(descriptor, "input", [&all](const std::vector<std::string_view>& lines) {
        EXPECT_FALSE(lines.empty());
        all.insert(all.end(), lines.begin(), lines.end());
        return absl::OkStatus();
      });
  if (!status.ok()) return status;
  return all;
}

absl::StatusOr<std::vector<std::string>> LinesOf(std::string_view text) {
  test::TempDir dir;
  return LinesOfFile(dir.Write("lines", text));
}

TEST(ReadLines, DropsOnlyLineEndsAndTheByteOrderMark) {
  EXPECT_THAT(LinesOf("").value(), IsEmpty());
  EXPECT_THAT(LinesOf("\n").value(), ElementsAre(""));
  EXPECT_THAT(LinesOf("\xEF\xBB\xBFx\r\n\r\n b\rc \n\xFF").value(),
              ElementsAre("x", "", " b\rc ", "\xFF"));
}

TEST(ReadLines, RefusesUtf16AndAnEndlessLine) {
  EXPECT_THAT(ErrorOf(LinesOf("\xFF\xFEx")), HasSubstr("UTF-16"));
  EXPECT_THAT(ErrorOf(LinesOfFile("/dev/zero")), HasSubstr("line 1: larger than the limit"));
}

TEST(ReadLinesProperty, LinesSurviveWhereverAReadEnds) {
  Random random;
  for (int i = 0; i < 30; ++i) {
    std::vector<std::string> lines;
    std::string text;
    const size_t longest = random.Pick(std::vector<size_t>{2, 100, 200'000});
    while (text.size() < 200'000) {
      lines.emplace_back(random.Below(longest), static_cast<char>('a' + random.Below(26)));
      text += lines.back() + random.Pick(std::vector{"\n", "\r\n"});
    }
    ASSERT_TRUE(LinesOf(text).value() == lines) << "case " << i;
  }
}

TEST(ReadInput, NamesTheFileAndTheCause) {
  const test::TempDir dir;
  EXPECT_EQ(ErrorOf(ReadInput(dir.Path("x"))), dir.Path("x") + ": No such file or directory");
  EXPECT_EQ(ErrorOf(ReadInput(dir.path())), dir.path().string() + ": is a folder, not a file");
  EXPECT_THAT(ErrorOf(ReadInput("/dev/zero")), HasSubstr("limit of 32 MiB"));
}

}  // namespace
}  // namespace luad::client

#include "client/printer.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "client/text.h"
#include "tests/client/messages.h"
#include "tests/client/testing.h"
#include "tests/support/temp_dir.h"

namespace luad::client {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File Open(const std::string& path) { return {std::fopen(path.c_str(), "w"), std::fclose}; }

class PrinterTest : public ::testing::Test {
 protected:
  // Events are in Protobuf's text format.
  template <typename Event = v1::RunResponse>
  static void Show(Printer& printer, const std::vector<std::string>& events) {
    for (const std::string& text : events) {
      ASSERT_EQ(ErrorOf(printer.Event(Message<Event>(text))), "OK");
    }
  }

  // What the events send to a terminal of that width.
  static std::string OnTerminal(unsigned short columns, const std::vector<std::string>& events) {
    setenv("TERM", "xterm", /*overwrite=*/1);
    const int screen = posix_openpt(O_RDWR | O_NOCTTY);
    const absl::Cleanup closer = [screen] { close(screen); };
    const winsize size = {.ws_row = 24, .ws_col = columns, .ws_xpixel = 0, .ws_ypixel = 0};
    EXPECT_EQ(ioctl(screen, TIOCSWINSZ, &size), 0);
    EXPECT_EQ(unlockpt(screen), 0);
    {
      const File terminal = Open(ptsname(screen));
      Console console(terminal.get(), terminal.get());
      Show(*MakeTextPrinter(console), events);
    }
    std::string shown;
    for (char byte = 0; read(screen, &byte, 1) == 1;) shown += byte;
    return shown;
  }

  std::string Out() { return test::ReadFile(dir_.Path("out")); }
  std::string Err() { return test::ReadFile(dir_.Path("err")); }

  test::TempDir dir_;
  File out_ = Open(dir_.Path("out"));
  File err_ = Open(dir_.Path("err"));
  Console console_{out_.get(), err_.get()};
};

TEST_F(PrinterTest, ValuesGetLinesOfTheirOwn) {
  Show(*MakeTextPrinter(console_),
       {R"(output { text_bytes: "\377" })", R"(emitted { packed_value: "\001" })",
        R"(finished { packed_results: "\222\300\002" })"});
  EXPECT_EQ(Out(), "\xFF\n1\nnull\n2\n");
  EXPECT_EQ(Err(), "");
}

TEST_F(PrinterTest, ScriptTextCannotForgeALine) {
  Show(*MakeTextPrinter(console_),
       {R"(log { level: "info" text: "a\033[2J\rb\nluactl: c\302\233" })",
        R"(finished { error { kind: "runtime" message: "?" message_bytes: "\377\n[info] d"
                              traceback: "f\a\ng" packed_value: "\221\241\033" } })"});
  EXPECT_EQ(Out(), "");
  EXPECT_EQ(Err(), R"([info] a\x1B[2J\x0Db
  | luactl: c\u{9B}
error (runtime): \xFF
  | [info] d
  value: ["\u001b"]
  traceback:
    f\x07
    g
)");
}

TEST_F(PrinterTest, FirstAndLastProgressAlwaysShow) {
  Show(*MakeTextPrinter(console_),
       {"progress { done: 1 }", "progress { done: 2 total: 4 }", "progress { done: 3 total: 4 }",
        R"(finished { packed_results: "\220" })"});
  EXPECT_THAT(Err(), ::testing::StartsWith("progress: 1\n"));
  EXPECT_THAT(Err(), ::testing::EndsWith("progress: 3/4 (75%)\n"));
}

TEST_F(PrinterTest, JsonLinesLoseNothing) {
  Show(*MakeJsonPrinter(console_),
       {R"(started { id: "s1" })", R"(output { text_bytes: "a\377\n" })",
        R"(log { level: "warn" text: "b" })", "progress { done: 0.5 total: 2 }",
        R"(emitted { packed_value: "\201\001\002" })",
        R"(finished { error { kind: "cpu" message: "m" traceback: "t" packed_value: "\220" }
                      usage { cpu { nanos: 1500000 } elapsed { seconds: 2 } peak_memory: 9 } })"});
  EXPECT_EQ(Out(), R"json({"type":"started","id":"s1"}
{"type":"output","text":"a�\n","text_base64":"Yf8K"}
{"type":"log","level":"warn","text":"b"}
{"type":"progress","done":0.5,"total":2}
{"type":"emitted","lua":"json.object({[1] = 2})"}
{"type":"error","kind":"cpu","message":"m","traceback":"t","value":[]}
{"type":"finished","ok":false,"cpu_seconds":0.0015,"elapsed_seconds":2,"peak_memory_bytes":9}
)json");
  EXPECT_EQ(Err(), "");
}

TEST_F(PrinterTest, WatchedEventsCanCarryTheirTime) {
  const std::vector<std::string> events = {
      "dropped { events: 1 }", R"(number: 2 time { nanos: 5000000 } output { text: "a\nb" })",
      R"(number: 3 time { seconds: 61 } output { text: "c\n" })"};
  const auto text = MakeTextPrinter(console_);
  text->ShowTimes();
  Show<v1::WatchResponse>(*text, events);
  Show<v1::WatchResponse>(*MakeJsonPrinter(console_), events);
  EXPECT_EQ(Err(), "luactl: cut here: the daemon did not keep 1 event\n");
  EXPECT_EQ(Out(), R"(1970-01-01T00:00:00.005Z a
1970-01-01T00:00:00.005Z bc
{"type":"dropped","events":1}
{"type":"output","text":"a\nb","number":2,"time":"1970-01-01T00:00:00.005Z"}
{"type":"output","text":"c\n","number":3,"time":"1970-01-01T00:01:01.000Z"}
)");
}

TEST_F(PrinterTest, DeployReportsACut) {
  const auto response = Message<v1::DeployResponse>(
      R"(output: "a" dropped_bytes: 9 service { name: "s" version: 2 })");
  ASSERT_EQ(ErrorOf(MakeTextPrinter(console_)->Deploy(response)), "OK");
  EXPECT_EQ(Out(), "a\ndeployed s version 2, with no functions\n");
  EXPECT_EQ(Err(), "luactl: cut here: the daemon did not keep 9 bytes\n");
}

TEST_F(PrinterTest, BarNeverWraps) {
  const std::string erase(kEraseLine);
  EXPECT_EQ(OnTerminal(21, {"progress { done: 2 total: 4 }"}), erase + "[####    ] 2/4 (50%)");
  EXPECT_EQ(OnTerminal(4, {"progress { done: 2 total: 4 }"}), erase + "2/4");
}

TEST_F(PrinterTest, BarOnATerminalMakesWayForOtherText) {
  const std::string shown =
      OnTerminal(80, {"progress { done: 1 total: 4 }", R"(output { text: "a" })",
                      R"(output { text: "b\n" })", R"(finished { packed_results: "\221\007" })"});
  const std::string erase(kEraseLine);
  const std::string bar = erase + "[######                  ] 1/4 (25%)" + erase;
  EXPECT_EQ(shown, bar + "ab\r\n" + bar + "7\r\n");
}

TEST(PrintableProperty, LeavesOnlyVisibleUtf8AndMarkedLines) {
  Random random;
  for (int i = 0; i < 5000; ++i) {
    const std::string text = Printable(random.Bytes(60));
    ASSERT_TRUE(IsUtf8(text));
    for (size_t at = 0; at < text.size(); ++at) {
      const auto byte = static_cast<unsigned char>(text[at]);
      const bool c1 = byte == 0xC2 && static_cast<unsigned char>(text[at + 1]) < 0xA0;
      const bool control = byte < 0x20 || byte == 0x7F || c1;
      ASSERT_TRUE(!control || byte == '\t' || text.substr(at, 5) == "\n  | ") << text;
    }
  }
}

}  // namespace
}  // namespace luad::client

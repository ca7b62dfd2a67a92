// What a script or a client can do to the real daemon's log.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <regex>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "client/client.h"
#include "common/escape.h"
#include "google/protobuf/util/json_util.h"
#include "tests/client/testing.h"
#include "tests/support/certificates.h"
#include "tests/support/daemon.h"

namespace luad::client {
namespace {

// The lines that hold `text`. All must be the daemon's own, and plain.
std::vector<std::string> LinesWith(const std::string& log, std::string_view text) {
  const std::regex start("20[-0-9]{8}T[:.0-9]{12}Z (debug|info|warning|error) ");
  std::vector<std::string> found;
  for (const absl::string_view piece : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    const std::string line(piece);
    EXPECT_TRUE(std::regex_search(line, start, std::regex_constants::match_continuous)) << line;
    EXPECT_EQ(Escape(line), line);
    if (line.find(text) != std::string::npos) found.push_back(line);
  }
  return found;
}

// Deploys a service that soon dies of `error`, a Lua expression.
void DeployDying(const Client& client, const std::string& name, const std::string& error) {
  v1::DeployRequest request;
  request.set_name(name);
  request.set_source("task.spawn(function() channel.open('go'):recv() error(" + error +
                     ", 0) end) return {}");
  ASSERT_FALSE(client.Deploy(request).value().has_error());
  v1::SendRequest go;
  go.set_channel("go");
  go.set_packed_value("\x01");
  ASSERT_EQ(ErrorOf(client.Send(go)), "OK");
}

// For each, Protobuf logs on the daemon's network thread that a string is not UTF-8.
void SendMalformed(const Client& client, int count) {
  v1::GetRequest request;
  // Field 1 with the one byte 0xFF, added as unknown so that this side does not check it.
  v1::GetRequest::GetReflection()->MutableUnknownFields(&request)->AddLengthDelimited(1, "\xFF");
  for (int i = 0; i < count; ++i) ASSERT_FALSE(client.Get(request).ok());
}

TEST(DaemonLog, AScriptsErrorStaysOneShortLine) {
  test::Daemon daemon;
  const auto client = Client::Create({daemon.address(), daemon.token()}).value();
  DeployDying(*client, "odd",
              R"("a\n2030-01-01T00:00:00.000Z info b\27[2J\u{9B}\x9B\u{202E}\u{2028}")");
  DeployDying(*client, "long", "('x'):rep(50000) .. 'the end'");
  daemon.process().WaitForErr("info b");
  daemon.process().WaitForErr("xxxxxxxx");
  const std::string log = daemon.Stop().err;
  EXPECT_THAT(LinesWith(log, "info b").at(0),
              HasSubstr(R"(a\n2030-01-01T00:00:00.000Z info b\x1B[2J\u{9B}\x9B\u{202E}\u{2028})"));
  EXPECT_LT(LinesWith(log, "xxxxxxxx").at(0).size(), 2200);
}

TEST(DaemonLog, AsJsonEveryLineIsAnObject) {
  test::Daemon daemon({.flags = {"--log-format", "json"}});
  const auto client = Client::Create({daemon.address(), daemon.token()}).value();
  DeployDying(*client, "odd", R"('a","level":"b\n\\\xFF')");
  daemon.process().WaitForErr("xFF");
  const std::string log = daemon.Stop().err;
  std::vector<std::string> about_default;
  for (const absl::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    google::protobuf::Struct object;
    ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(std::string(line), &object).ok())
        << line;
    const auto text = [&](const char* key) {
      return (*object.mutable_fields())[key].string_value();
    };
    EXPECT_THAT(text("time") + " " + text("level"),
                ::testing::MatchesRegex("20[-0-9]{8}T[:.0-9]{12}Z (info|warning|error)"));
    if (text("namespace") == "default") about_default.push_back(text("message"));
  }
  EXPECT_THAT(about_default, ::testing::Contains(HasSubstr(R"(a","level":"b\n\\xFF)")));
}

TEST(DaemonLog, AFloodIsCountedAndHidesNothingElse) {
  constexpr int kRequests = 1500;
  test::Daemon daemon;
  const auto client = Client::Create({daemon.address(), daemon.token()}).value();
  SendMalformed(*client, kRequests);
  DeployDying(*client, "s", "'still heard'");
  daemon.process().WaitForErr("still heard");
  const std::string log = daemon.Stop().err;

  size_t dropped = 0;
  constexpr std::string_view kNote = "had no room for ";
  for (const std::string& line : LinesWith(log, kNote)) {
    dropped += std::stoul(line.substr(line.find(kNote) + kNote.size()));
  }
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(LinesWith(log, "invalid UTF-8").size() + dropped, kRequests);
}

TEST(DaemonLog, OneNamespaceCannotHideTheServicesOfAnother) {
  test::Daemon daemon;
  ClientOptions options = {daemon.address(), daemon.token()};
  options.name_space = "loud";
  const auto loud = Client::Create(options).value();
  constexpr int kServices = 80;
  for (int i = 0; i < kServices; ++i) {
    DeployDying(*loud, "s" + std::to_string(i), "('x'):rep(3000)");
  }
  ASSERT_TRUE(test::Eventually([&] {
    const v1::ListServicesResponse listed = loud->ListServices({}).value();
    uint64_t deaths = 0;
    for (const v1::Service& service : listed.services()) deaths += service.restarts();
    return deaths >= kServices / 2;
  }));
  DeployDying(*Client::Create({daemon.address(), daemon.token()}).value(), "s", "'still heard'");
  daemon.process().WaitForErr("still heard");
  EXPECT_THAT(LinesWith(daemon.Stop().err, "had no room for ").at(0),
              HasSubstr(" about the namespace loud"));
}

TEST(DaemonLog, GrpcsOwnLinesGoThroughIt) {
  const test::TlsFiles tls;
  test::Daemon daemon({.flags = tls.DaemonFlags(), .env = {{"GRPC_VERBOSITY", "debug"}}});
  const std::string place = daemon.address().substr(daemon.address().rfind('/') + 1);
  EXPECT_TRUE(IsUnreachable(Client::Create({place, ""}).value()->Get({}).status()));
  EXPECT_FALSE(LinesWith(daemon.Stop().err, " grpc: ").empty());
}

TEST(DaemonLog, AFullPipeStopsNeitherCallsNorTheShutdown) {
  const test::TempDir dir;
  const std::string path = dir.Path("log");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const int pipe = open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  const absl::Cleanup closer = [pipe] { close(pipe); };
  const std::string address = "unix:" + dir.Path("socket");
  test::Process luad({"bash", "-c", R"(exec "$@" 2>"$0")", path, test::LuadPath(), "--listen",
                      address, "--no-auth", "--data-dir", dir.Path("data")});
  ASSERT_TRUE(
      test::Eventually([&] { return std::filesystem::exists(dir.Path("data/addresses")); }));
  while (write(pipe, "filler\n", 7) > 0) {
  }

  const auto client = Client::Create({address, ""}).value();
  SendMalformed(*client, 100);
  DeployDying(*client, "s", "'unheard'");
  v1::ScriptRequest script;
  script.set_source("return 6 * 7");
  EXPECT_EQ(client->Eval(script).value().results(0).number_value(), 42);
  luad.Signal(SIGTERM);
  EXPECT_EQ(luad.Wait().status, 0);
}

TEST(DaemonLog, AnAbortStillEndsTheDaemon) {
  const test::TempDir dir;
  // AddressSanitizer would take the signal first, and report it as a fault.
  test::Process luad({"bash", "-c", R"(ulimit -c 0; exec "$@")", "-", test::LuadPath(), "--listen",
                      "127.0.0.1:0", "--data-dir", dir.Path("data")},
                     {.env = {{"ASAN_OPTIONS", "handle_abort=0"}}});
  luad.WaitForErr("listening on ");
  luad.Signal(SIGABRT);
  EXPECT_EQ(luad.Wait().status, 128 + SIGABRT);
}

}  // namespace
}  // namespace luad::client

// The daemon's token, folder, addresses, health and end.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "grpc/health/v1/health.pb.h"
#include "tests/e2e/api.h"

namespace luad::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using testing::HasSubstr;
using testing::Not;

RpcCall StartCall(const std::string& address, const std::string& method,
                  const std::string& authorization = "", const std::string& request = "") {
  RpcCall call(address, method, {.authorization = authorization});
  call.Write(request);
  call.EndWrites();
  return call;
}

absl::Status EvalAs(const std::string& address, const std::string& authorization) {
  return StartCall(address, "luad.v1.Luad/Eval", authorization).Finish();
}

std::vector<std::string> LuadIn(const fs::path& data_dir,
                                const std::string& listen = "127.0.0.1:0") {
  return {LuadPath(), "--data-dir", data_dir, "--listen", listen};
}

void ExpectRefusal(const std::vector<std::string>& argv, const std::string& text) {
  const ProcessResult result = RunProgram(argv);
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr(text));
}

std::string FirstAddress(Process& luad, const fs::path& data_dir) {
  luad.WaitForErr("listening on ");
  const std::string lines = ReadFile(data_dir / "addresses");
  return lines.substr(0, lines.find('\n'));
}

TEST(Auth, OnlyTheExactTokenIsTaken) {
  Api api({.flags = {"--log-level", "debug"}});
  const std::string& token = api.token();
  for (const std::string& header :
       {token, "Basic " + token, std::string("Bearer"), "Bearer " + token + "0",
        "Bearer " + token.substr(1), "Bearer x" + token.substr(1)}) {
    EXPECT_EQ(EvalAs(api.address(), header).code(), Code::kUnauthenticated) << header;
  }
  EXPECT_EQ(EvalAs(api.address(), "bearer " + token), absl::OkStatus());
  EXPECT_THAT(api.Stop().err, Not(HasSubstr(token.substr(1))));
}

TEST(Auth, TheTokenIsPrivateAndOutlivesTheDaemon) {
  Api api;
  EXPECT_EQ(api.token().size(), 64);
  EXPECT_EQ(fs::status(api.data_dir()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(api.data_dir() / "token").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  api.Stop();
  Process again(LuadIn(api.data_dir()));
  EXPECT_EQ(EvalAs(FirstAddress(again, api.data_dir()), "Bearer " + api.token()), absl::OkStatus());
}

TEST(Auth, ReadsATokenFileAsEditorsSaveIt) {
  TempDir dir;
  for (const char* text : {"secret", "secret\n", "secret\r\n"}) {
    dir.Write("token", text);
    Process luad(LuadIn(dir.path()));
    EXPECT_EQ(EvalAs(FirstAddress(luad, dir.path()), "Bearer secret"), absl::OkStatus());
  }
  dir.Write("token", "\n");
  ExpectRefusal(LuadIn(dir.path()), "token is empty");
  dir.Write("token", "two\nlines");
  ExpectRefusal(LuadIn(dir.path()), "token must be one word");
}

TEST(Auth, ATokenFromTheEnvironmentIsNotStored) {
  const Api api({.env = {{"LUAD_TOKEN", "secret"}}});
  EXPECT_EQ(EvalAs(api.address(), "Bearer secret"), absl::OkStatus());
  EXPECT_EQ(EvalAs(api.address(), "").code(), Code::kUnauthenticated);
  EXPECT_FALSE(fs::exists(api.data_dir() / "token"));
}

TEST(Auth, CanBeTurnedOff) {
  const Api api({.flags = {"--no-auth"}});
  EXPECT_EQ(EvalAs(api.address(), ""), absl::OkStatus());
}

TEST(Health, NeedsNoToken) {
  const Api api;
  const auto check = [&](const std::string& service) {
    HealthCheckRequest request;
    request.set_service(service);
    return Await<HealthCheckResponse>(
        StartCall(api.address(), "grpc.health.v1.Health/Check", "", request.SerializeAsString()));
  };
  EXPECT_EQ(check("").value().status(), HealthCheckResponse::SERVING);
  EXPECT_EQ(check("luad.v1.Luad").value().status(), HealthCheckResponse::SERVING);
  EXPECT_EQ(check("other").status().code(), Code::kNotFound);
}

TEST(DataDir, IsMadePrivateOnlyWhileEmpty) {
  TempDir dir;
  fs::permissions(dir.path(), fs::perms::others_read, fs::perm_options::add);
  Process(LuadIn(dir.path())).WaitForErr("listening on ");
  EXPECT_EQ(fs::status(dir.path()).permissions(), fs::perms::owner_all);

  fs::permissions(dir.path(), fs::perms::others_read, fs::perm_options::add);
  ExpectRefusal(LuadIn(dir.path()), "other users have access");
  ExpectRefusal(LuadIn(dir.Write("file", "")), "cannot use the data folder");
}

TEST(DataDir, ABriefLockDoesNotFailAStart) {
  TempDir dir;
  const int lock = open(dir.Write("lock", "").c_str(), O_RDONLY | O_CLOEXEC);
  ASSERT_EQ(flock(lock, LOCK_SH), 0);
  Process luad(LuadIn(dir.path()));
  std::this_thread::sleep_for(100ms);
  close(lock);
  EXPECT_THAT(FirstAddress(luad, dir.path()), HasSubstr("127.0.0.1:"));
}

TEST(Listen, ServesAndRecordsEveryAddress) {
  const TempDir dir;
  const std::string socket = "unix:" + dir.Path("luad.sock");
  Api api({.flags = {"--listen", socket}, .listen = "localhost:0"});
  EXPECT_THAT(api.address(), testing::MatchesRegex("127\\.0\\.0\\.1:[1-9][0-9]+"));
  EXPECT_EQ(ReadFile(api.data_dir() / "addresses"), api.address() + "\n" + socket + "\n");
  EXPECT_EQ(EvalAs(socket, "Bearer " + api.token()), absl::OkStatus());
  EXPECT_THAT(api.Stop().err, HasSubstr("listening on " + api.address() + "\n"));
  EXPECT_FALSE(fs::exists(api.data_dir() / "addresses"));
  EXPECT_FALSE(fs::exists(dir.Path("luad.sock")));
}

TEST(Listen, ASecondDaemonIsRefusedAndTheFirstCarriesOn) {
  TempDir dir;
  const std::string socket = "unix:" + dir.Path("luad.sock");
  const Api api({.flags = {"--listen", socket}});
  ExpectRefusal(LuadIn(api.data_dir()), "another luad is using the data folder");
  ExpectRefusal(LuadIn(dir.Path("data"), api.address()), api.address() + ": it is in use");
  ExpectRefusal(LuadIn(dir.Path("data"), socket), socket + ": it is in use");
  ExpectRefusal(LuadIn(dir.Path("data"), "unix:" + dir.Write("notes", "")), "a file is in the way");
  ExpectRefusal(LuadIn(dir.Path("data"), "unix:" + dir.Path("no/s")), "No such file or directory");
  EXPECT_EQ(EvalAs(socket, "Bearer " + api.token()), absl::OkStatus());
  EXPECT_TRUE(fs::exists(api.data_dir() / "addresses"));
}

TEST(Listen, TakesOverFromADaemonThatWasKilled) {
  const TempDir dir;
  const std::string socket = "unix:" + dir.Path("luad.sock");
  Api api({.listen = socket});
  api.process().Signal(SIGKILL);
  api.process().Wait();
  Process again(LuadIn(api.data_dir(), socket));
  EXPECT_EQ(EvalAs(FirstAddress(again, api.data_dir()), "Bearer " + api.token()), absl::OkStatus());
}

TEST(Shutdown, EveryClientIsToldAndTheDaemonExitsCleanly) {
  for (const int signal : {SIGTERM, SIGINT}) {
    Api api;
    RpcCall receive = api.Start("Receive", FromJson<v1::ReceiveRequest>(R"({"channel": "c"})"));
    RpcCall sleeper = api.StartWatched("Eval", "while true do pcall(task.sleep, 1) end");
    RpcCall spinner = api.StartWatched("Run", "while true do end");
    RpcCall watch = StartCall(api.address(), "grpc.health.v1.Health/Watch");
    EXPECT_EQ(Next<HealthCheckResponse>(watch).status(), HealthCheckResponse::SERVING);

    api.process().Signal(signal);
    EXPECT_EQ(Next<HealthCheckResponse>(watch).status(), HealthCheckResponse::NOT_SERVING);
    EXPECT_EQ(Await<v1::EvalResponse>(std::move(sleeper)).value().error().kind(), "interrupted");
    EXPECT_EQ(Events(std::move(spinner)).back().finished().error().kind(), "interrupted");
    EXPECT_TRUE(Fails(receive.Finish(), Code::kUnavailable, "shutting down"));
    const ProcessResult result = api.process().Wait();
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.err, Not(HasSubstr("grace period")));
  }
}

TEST(Shutdown, StalledClientsAndHandlersCannotHoldItUp) {
  Api api;
  const RpcCall stalled = api.StartWatched("Run", "while true do print(('x'):rep(1e4)) end");
  RpcCall lingering = api.StartWatched("Eval",
                                       "local _ <close> = setmetatable({}, {__close = function() "
                                       "task.sleep(1000) end}) task.sleep(1000)");
  std::this_thread::sleep_for(300ms);
  api.process().Signal(SIGTERM);
  EXPECT_EQ(Await<v1::EvalResponse>(std::move(lingering)).value().error().kind(), "interrupted");
  EXPECT_EQ(api.process().Wait().status, 0);
}

#ifdef LUAD_USES_MIMALLOC
TEST(Allocator, EveryLibrarysMallocIsMimallocs) {
  const std::string log = RunProgram({LuadPath(), "--version"},
                                     {.env = {{"LD_DEBUG", "bindings"}, {"LD_BIND_NOW", "1"}}})
                              .err;
  int bindings = 0;
  for (size_t at = 0; (at = log.find("symbol `malloc'", at + 1)) != std::string::npos; ++bindings) {
    const size_t start = log.rfind(" to ", at);
    ASSERT_THAT(log.substr(start, at - start), HasSubstr("mimalloc"));
  }
  EXPECT_GT(bindings, 0);
}
#endif

TEST(Daemon, ServesThoughItCannotWriteItsAddresses) {
  const TempDir dir;
  fs::create_directory(dir.path() / "addresses.new");
  const std::string address = "unix:" + (dir.path() / "socket").string();
  Process luad(LuadIn(dir.path(), address), {.env = {{"LUAD_TOKEN", "0123456789abcdef0123"}}});
  luad.WaitForErr("listening on ");
  EXPECT_THAT(luad.Err(), HasSubstr("cannot write"));
  EXPECT_EQ(EvalAs(address, "Bearer 0123456789abcdef0123"), absl::OkStatus());
  luad.Signal(SIGTERM);
  EXPECT_EQ(luad.Wait().status, 0);
}

// gRPC's timer threads never rest, so this counts only the daemon's own.
TEST(Daemon, NoThreadOfItsOwnWakesWhileItIsIdle) {
  Api api;
  api.Deploy("s", "task.spawn(task.sleep, 1000) return {}");
  ASSERT_FALSE(api.Eval("store.set('k', thread.spawn('return 1'):join())").has_error());
  const auto wakings = [&] {
    std::string counts;
    const std::string folder = "/proc/" + std::to_string(api.process().pid()) + "/task";
    for (const auto& thread : fs::directory_iterator(folder)) {
      const std::string status = ReadFile(thread.path() / "status");
      if (status.starts_with("Name:\tluad-"))
        counts += status.substr(status.find("voluntary_ctxt"));
    }
    return counts;
  };
  EXPECT_TRUE(Eventually([&] {
    const std::string before = wakings();
    std::this_thread::sleep_for(2s);
    return !before.empty() && wakings() == before;
  }));
}

}  // namespace
}  // namespace luad::test

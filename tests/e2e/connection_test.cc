// The limits on connections, and on how long they may do nothing.

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <list>

#include "grpc/health/v1/health.pb.h"
#include "luad/limits.h"
#include "server/file.h"
#include "server/rpc/connections.h"
#include "tests/e2e/api.h"
#include "tests/support/footprint.h"

namespace luad::test {
namespace {

using server::File;

// A connection that says nothing.
File Dial(const Api& api) {
  const std::string& address = api.address();
  sockaddr_in target = {};
  target.sin_family = AF_INET;
  target.sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1)));
  target.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  File connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  EXPECT_EQ(connect(connection.get(), reinterpret_cast<sockaddr*>(&target), sizeof target), 0);
  return connection;
}

bool IsClosed(const File& connection) {
  pollfd hung_up = {.fd = connection.get(), .events = POLLRDHUP, .revents = 0};
  return poll(&hung_up, 1, 0) == 1;
}

RpcCall OpenRepl(const Api& api) {
  RpcCall call = api.Open("Repl");
  call.Write("");
  Next<v1::ReplResponse>(call);
  return call;
}

double Ask(RpcCall& repl, const std::string& line) {
  v1::ReplRequest request;
  request.set_line(line);
  repl.Write(request.SerializeAsString());
  return Next<v1::ReplResponse>(repl).answer().results(0).number_value();
}

size_t Descriptors(Api& api) { return Footprint::Of(api.process().pid()).descriptors; }

TEST(Connections, AreSharedBetweenNamespaces) {
  Api api({.flags = {"--max-connections", "8", "--namespace-share", "50%"}});
  std::list<RpcCall> held;
  for (const auto& [name_space, places] : {std::pair("a", 4), {"b", 2}}) {
    api.AsOwner(name_space);
    for (int i = 0; i < places; ++i) held.push_back(OpenRepl(api));
    EXPECT_TRUE(Fails(api.TryEval(Script("")), Code::kResourceExhausted,
                      "8 connections (--max-connections) is reached; a namespace may take 50%"));
  }
  held.clear();
  EXPECT_TRUE(Eventually([&] { return api.AsOwner("a").TryEval(Script("")).ok(); }));
}

TEST(Connections, ThoseWithoutATokenGiveWay) {
  Api api({.flags = {"--max-connections", "8", "--handshake-timeout", "1h"}});
  RpcCall repl = OpenRepl(api);
  const size_t before = Descriptors(api);
  std::list<File> silent;
  for (int i = 0; i < 100; ++i) silent.push_back(Dial(api));
  EXPECT_EQ(api.Eval("return 7").results(0).number_value(), 7);
  EXPECT_EQ(Ask(repl, "6 * 7"), 42);
  EXPECT_TRUE(Eventually([&] { return IsClosed(silent.front()); }));
  EXPECT_FALSE(IsClosed(silent.back()));
  EXPECT_TRUE(Eventually([&] { return Descriptors(api) < before + 8; }));
}

TEST(Connections, UnixSocketsCannotTakeThemAll) {
  const TempDir dir;
  const std::string path = "unix:" + dir.Path("socket");
  Api api({.flags = {"--listen", path, "--no-auth", "--max-connections", "4", "--namespace-share",
                     "50%"}});
  std::list<RpcCall> held;
  const auto open = [&] {
    RpcCall& call = held.emplace_back(path, "luad.v1.Luad/Repl", CallOptions());
    call.Write("");
    return call.Read().has_value();
  };
  EXPECT_TRUE(open() && open());
  EXPECT_FALSE(open());
  api.process().WaitForErr("closing a new connection: the limit of 4 connections");
  EXPECT_EQ(api.Eval("return 7").results(0).number_value(), 7);
  held.clear();
  EXPECT_TRUE(Eventually(open));
}

// UBSan needs a pipe to check an object's type, and reports a fault if it cannot open one.
#ifdef LUAD_USES_MIMALLOC
TEST(Connections, AreTakenAgainAfterDescriptorsHaveRunOut) {
  Api api({.flags = {"--handshake-timeout", "1h"}});
  rlimit files = {};
  ASSERT_EQ(prlimit(api.process().pid(), RLIMIT_NOFILE, nullptr, &files), 0);
  const rlimit few = {.rlim_cur = Descriptors(api) + 4, .rlim_max = files.rlim_max};
  ASSERT_EQ(prlimit(api.process().pid(), RLIMIT_NOFILE, &few, nullptr), 0);
  std::list<File> silent;
  for (int i = 0; i < 20; ++i) silent.push_back(Dial(api));
  api.process().WaitForErr("cannot accept a connection");
  silent.clear();
  EXPECT_TRUE(Eventually([&] { return api.TryEval(Script("")).ok(); }));
  ASSERT_EQ(prlimit(api.process().pid(), RLIMIT_NOFILE, &files, nullptr), 0);
}
#endif

TEST(Connections, OneThatSaysNothingIsClosed) {
  const Api api({.flags = {"--handshake-timeout", "100ms"}});
  const File silent = Dial(api);
  EXPECT_TRUE(Eventually([&] { return IsClosed(silent); }));
}

TEST(Connections, AnIdleOneIsClosedAndOneWithACallIsNot) {
  const Api api({.flags = {"--idle-timeout", "300ms", "--handshake-timeout", "1h"}});
  std::optional<RpcCall> repl;
  // On a slow machine, the connection may be idle for that long before its first call.
  ASSERT_TRUE(Eventually([&] {
    repl.emplace(api.Open("Repl")).Write("");
    return repl->Read().has_value();
  }));
  const File idle = Dial(api);
  // HTTP/2's greeting, and a frame with no settings.
  constexpr char kHello[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";
  send(idle.get(), kHello, sizeof kHello - 1, MSG_NOSIGNAL);
  EXPECT_TRUE(Eventually([&] { return IsClosed(idle); }));
  EXPECT_EQ(Ask(*repl, "6 * 7"), 42);
}

TEST(Connections, TwoFromOneAddressAndPortAreBothKeptByACall) {
  const auto bound = [](sockaddr_in& address) {
    File made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    socklen_t size = sizeof address;
    setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    EXPECT_EQ(bind(made.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(made.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return made;
  };
  sockaddr_in source = {};
  source.sin_family = AF_INET;
  source.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  server::Connections connections(10, {});
  std::list<File> clients;
  std::list<File> accepted;
  for (int i = 0; i < 2; ++i) {
    sockaddr_in target = source;
    target.sin_port = 0;
    const File door = bound(target);
    ASSERT_EQ(listen(door.get(), 1), 0);
    const int client = clients.emplace_back(bound(source)).get();
    ASSERT_EQ(connect(client, reinterpret_cast<sockaddr*>(&target), sizeof target), 0);
    ASSERT_TRUE(connections.Add(accepted.emplace_back(accept(door.get(), nullptr, nullptr)).get()));
  }
  const std::string peer = "ipv4:127.0.0.1:" + std::to_string(ntohs(source.sin_port));
  for (int i = 0; i < 10; ++i) connections.CloseIdle({peer});
  for (const File& client : clients) EXPECT_FALSE(IsClosed(client));
  while (connections.CloseIdle({})) {
  }
  for (const File& client : clients) EXPECT_TRUE(Eventually([&] { return IsClosed(client); }));
}

TEST(Connections, OneThatSendsMuchAndNoTokenIsClosed) {
  Api api;
  RpcCall repl = OpenRepl(api);
  const CallOptions options = {.connection = std::make_shared<SharedConnection>()};
  grpc::health::v1::HealthCheckRequest request;
  request.set_service(std::string(8 * kMiB, 'x'));
  EXPECT_TRUE(Eventually([&] {
    RpcCall call(api.address(), "grpc.health.v1.Health/Check", options);
    call.Write(request.SerializeAsString());
    EXPECT_FALSE(call.Finish().ok());
    return api.process().Err().find("and no token") != std::string::npos;
  }));
  EXPECT_EQ(Ask(repl, "6 * 7"), 42);
}

}  // namespace
}  // namespace luad::test

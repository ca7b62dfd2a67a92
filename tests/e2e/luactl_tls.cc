// luactl and daemons with TLS, all on loopback.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "tests/e2e/luactl_testing.h"
#include "tests/support/certificates.h"

namespace luad::test {
namespace {

using ::testing::AllOf;
using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

std::string Place(const Daemon& daemon) {
  return daemon.address().substr(daemon.address().rfind('/') + 1);
}

class LuactlTls : public ::testing::Test {
 protected:
  // As on another machine, where the daemon's data folder is not at hand.
  ProcessResult Eval(const Daemon& daemon, Words flags, Variables env = {}) {
    env.emplace("XDG_STATE_HOME", tls_.dir.path());
    flags.insert(flags.end(), {"eval", "6 * 7"});
    return daemon.Luactl(std::move(flags), {.env = std::move(env)});
  }

  // The flags that name the files of a certificate, which luad and luactl spell alike.
  Words FlagsFor(const Certificate& certificate) {
    return {"--tls-cert", tls_.dir.Write("other.pem", certificate.Pem()), "--tls-key",
            tls_.dir.Write("other.key", certificate.KeyPem())};
  }

  TlsFiles tls_;
  const Variables trusting_ = {{"LUAD_TLS_CA", tls_.ca}};
};

TEST_F(LuactlTls, ConnectsByFlagsVariablesOrTheDataFolder) {
  const Daemon daemon({.flags = tls_.DaemonFlags()});
  EXPECT_EQ(Succeeded(Eval(daemon, {"--tls-ca", tls_.ca})), "42\n");
  EXPECT_EQ(Succeeded(Eval(daemon, {"--addr", Place(daemon)}, trusting_)), "42\n");
  EXPECT_EQ(Succeeded(Eval(daemon, {"--addr", Place(daemon), "--tls"},
                           {{"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", tls_.ca}})),
            "42\n");
  EXPECT_EQ(Succeeded(RunProgram({LuactlPath(), "eval", "--tls-ca", tls_.ca, "1"},
                                 {.env = {{"XDG_STATE_HOME", daemon.state_home()}}})),
            "1\n");
}

TEST_F(LuactlTls, NamesAnUnknownAuthority) {
  const Daemon daemon({.flags = tls_.DaemonFlags()});
  const auto named = AllOf(HasSubstr("unknown authority (CN=test "), HasSubstr("--tls-ca"));
  EXPECT_THAT(Failed(4, Eval(daemon, {})), named);
  EXPECT_THAT(Failed(4, Eval(daemon, {"--tls-ca", tls_.dir.Write("ca2", Certificate().Pem())})),
              named);
}

TEST_F(LuactlTls, ChecksTheName) {
  const Daemon daemon({.flags = FlagsFor(tls_.authority.Issue("DNS:localhost"))});
  EXPECT_THAT(Failed(4, Eval(daemon, {}, trusting_)),
              HasSubstr("not for the name 127.0.0.1, but for DNS:localhost"));
  EXPECT_THAT(Failed(4, Eval(daemon, {"--tls-server-name", "other"}, trusting_)),
              HasSubstr("not for the name other"));
  EXPECT_EQ(Succeeded(Eval(daemon, {"--tls-server-name", "localhost"}, trusting_)), "42\n");
  // The data folder has it as 127.0.0.1.
  const std::string port = daemon.address().substr(daemon.address().rfind(':'));
  EXPECT_EQ(Succeeded(RunProgram(
                {LuactlPath(), "eval", "--addr", "localhost" + port, "--tls-ca", tls_.ca, "1"},
                {.env = {{"XDG_STATE_HOME", daemon.state_home()}}})),
            "1\n");
}

TEST_F(LuactlTls, PresentsAClientCertificate) {
  const Daemon daemon({.flags = tls_.MutualDaemonFlags()});
  EXPECT_EQ(Succeeded(Eval(daemon, FlagsFor(tls_.client), trusting_)), "42\n");
  EXPECT_EQ(Succeeded(Eval(
                daemon, {"--tls-ca", tls_.ca},
                {{"LUAD_CLIENT_CERT", tls_.client_cert}, {"LUAD_CLIENT_KEY", tls_.client_key}})),
            "42\n");
  // These two are the daemon's, and would do.
  EXPECT_THAT(
      Failed(4, Eval(daemon, {"--tls-ca", tls_.ca},
                     {{"LUAD_TLS_CERT", tls_.server_cert}, {"LUAD_TLS_KEY", tls_.server_key}})),
      HasSubstr("needs a client certificate; give --tls-cert and --tls-key"));
  EXPECT_THAT(Failed(4, Eval(daemon, FlagsFor(Certificate().Issue("DNS:c")), trusting_)),
              HasSubstr("refused the client certificate, which is signed by CN=test "));
  const Certificate expired = tls_.authority.Issue("DNS:c", -std::chrono::hours(1));
  EXPECT_THAT(Failed(4, Eval(daemon, FlagsFor(expired), trusting_)), HasSubstr("has expired"));
}

TEST_F(LuactlTls, AHangUpIsNoReasonToDoWithout) {
  const int door = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  ASSERT_TRUE(bind(door, any, size) == 0 && listen(door, 8) == 0 &&
              getsockname(door, any, &size) == 0);
  std::thread rude([door] {
    for (int guest = 0; (guest = accept4(door, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) close(guest);
  });
  const ProcessResult result =
      RunProgram({LuactlPath(), "--addr", "127.0.0.1:" + std::to_string(ntohs(address.sin_port)),
                  "--tls-ca", tls_.ca, "ps"},
                 {.env = {{"XDG_STATE_HOME", tls_.dir.path()}}});
  shutdown(door, SHUT_RDWR);
  rude.join();
  close(door);
  EXPECT_THAT(Failed(4, result),
              AllOf(HasSubstr("hung up"), ::testing::Not(HasSubstr("--plaintext"))));
}

TEST_F(LuactlTls, NamesAPortOfTheOtherKind) {
  const Daemon plain;
  const Daemon secure({.flags = tls_.DaemonFlags()});
  EXPECT_THAT(Failed(4, Eval(plain, {"--tls-ca", tls_.ca})), HasSubstr("not speak TLS"));
  EXPECT_THAT(Failed(4, Eval(secure, {"--addr", Place(secure)})), HasSubstr("speaks only TLS"));
}

TEST_F(LuactlTls, BadFilesAreMistakesOfUse) {
  const Daemon daemon({.flags = tls_.DaemonFlags()});
  const auto with_key = [&](const std::string& key) {
    return Failed(2, Eval(daemon, {"--tls-cert", tls_.client_cert, "--tls-key", key}));
  };
  EXPECT_THAT(with_key(tls_.server_key), HasSubstr("does not belong to its certificate"));
  EXPECT_THAT(with_key(tls_.dir.Write("k", tls_.client.KeyPem("secret"))), HasSubstr("encrypted"));
  EXPECT_THAT(with_key(tls_.dir.Path("missing")), HasSubstr("missing"));
  EXPECT_THAT(Failed(2, Eval(daemon, {"--tls-cert", tls_.client_cert})), HasSubstr("go together"));
  EXPECT_THAT(Failed(2, Eval(daemon, {"--tls-ca", tls_.client_key})), HasSubstr("no certificate"));
  EXPECT_THAT(Failed(2, Eval(daemon, {"--tls-ca", tls_.dir.Write("e", "")})), HasSubstr("empty"));
  EXPECT_THAT(Failed(2, Eval(daemon, {}, {{"LUAD_TLS_CA", ""}})),
              HasSubstr("LUAD_TLS_CA is empty"));
  EXPECT_THAT(Failed(2, Eval(daemon, {}, {{"LUAD_TLS", "yes"}})), HasSubstr("true, false, 1 or 0"));
  EXPECT_THAT(Failed(2, Eval(daemon, {"--plaintext"})),
              HasSubstr("both with TLS and in plaintext"));
}

}  // namespace
}  // namespace luad::test

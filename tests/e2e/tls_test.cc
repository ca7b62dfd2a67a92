// The daemon behind TLS, with certificates that the tests make.

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "tests/e2e/api.h"
#include "tests/support/certificates.h"
#include "tests/support/grpcurl.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string WithoutScheme(const std::string& address) {
  return address.substr(std::string_view("tls://").size());
}

absl::Status EvalAt(const std::string& address, const CallOptions& options) {
  RpcCall call(address, "luad.v1.Luad/Eval", options);
  call.Write("");
  return call.Finish();
}

// With the daemon's token.
absl::Status Eval(const Daemon& daemon, const Certificate& trusted,
                  const Certificate* own = nullptr) {
  return EvalAt(daemon.address(), {.authorization = "Bearer " + daemon.token(),
                                   .authority = trusted.Pem(),
                                   .certificate = own != nullptr ? own->Pem() : "",
                                   .key = own != nullptr ? own->KeyPem() : ""});
}

// OpenSSL's reason for a handshake that fails with exactly this version, or 0.
int HandshakeFault(const Daemon& daemon, int version) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_security_level(context.get(), 0);
  SSL_CTX_set_min_proto_version(context.get(), version);
  SSL_CTX_set_max_proto_version(context.get(), version);
  const std::shared_ptr<BIO> connection(BIO_new_ssl_connect(context.get()), BIO_free_all);
  BIO_set_conn_hostname(connection.get(), WithoutScheme(daemon.address()).c_str());
  ERR_clear_error();
  if (BIO_do_handshake(connection.get()) == 1) return 0;
  return std::max(ERR_GET_REASON(ERR_peek_error()), 1);
}

TEST(Tls, CoversTcpButNotUnixSocketsAndStillNeedsAToken) {
  const TlsFiles tls;
  const std::string socket = "unix:" + tls.dir.Path("socket");
  std::vector<std::string> flags = tls.DaemonFlags();
  flags.insert(flags.end(), {"--listen", socket, "--plaintext"});
  const Daemon daemon({.flags = flags});
  EXPECT_THAT(ReadFile(daemon.data_dir() / "addresses"),
              testing::MatchesRegex("tls://127.0.0.1:[0-9]+\n" + socket + "\n"));
  const CallOptions plain = {.authorization = "Bearer " + daemon.token()};
  EXPECT_EQ(Eval(daemon, tls.authority), absl::OkStatus());
  EXPECT_EQ(EvalAt(socket, plain), absl::OkStatus());
  EXPECT_EQ(EvalAt(WithoutScheme(daemon.address()), plain).code(), Code::kUnavailable);
  EXPECT_EQ(EvalAt(daemon.address(), {.authority = tls.authority.Pem()}).code(),
            Code::kUnauthenticated);
}

TEST(Tls, IsVersion12AtLeast) {
  const TlsFiles tls;
  const Daemon daemon({.flags = tls.DaemonFlags()});
  EXPECT_EQ(HandshakeFault(daemon, TLS1_3_VERSION), 0);
  EXPECT_EQ(HandshakeFault(daemon, TLS1_2_VERSION), 0);
  EXPECT_NE(HandshakeFault(daemon, TLS1_1_VERSION), 0);
  EXPECT_NE(HandshakeFault(daemon, TLS1_VERSION), 0);
}

TEST(Tls, DemandsAValidCertificateOfItsOwnAuthority) {
  const TlsFiles tls;
  const Daemon daemon({.flags = tls.MutualDaemonFlags()});
  const Certificate foreign = Certificate().Issue("DNS:client");
  const Certificate expired = tls.authority.Issue("DNS:client", -1h);
  EXPECT_EQ(Eval(daemon, tls.authority).code(), Code::kUnavailable);
  EXPECT_EQ(Eval(daemon, tls.authority, &foreign).code(), Code::kUnavailable);
  EXPECT_EQ(Eval(daemon, tls.authority, &expired).code(), Code::kUnavailable);
  EXPECT_EQ(Eval(daemon, tls.authority, &tls.client), absl::OkStatus());
}

TEST(Tls, RenewedFilesTakeOverAndOpenCallsGoOn) {
  const TlsFiles tls;
  const TlsFiles renewed;
  const Daemon daemon({.flags = tls.MutualDaemonFlags()});
  RpcCall repl(daemon.address(), "luad.v1.Luad/Repl",
               {.authorization = "Bearer " + daemon.token(),
                .authority = tls.authority.Pem(),
                .certificate = tls.client.Pem(),
                .key = tls.client.KeyPem()});
  repl.Write("");
  EXPECT_TRUE(Next<v1::ReplResponse>(repl).has_started());

  std::filesystem::rename(renewed.server_key, tls.server_key);
  std::filesystem::rename(renewed.server_cert, tls.server_cert);
  std::filesystem::rename(renewed.ca, tls.ca);
  // The client trusts both meanwhile, or it would log each try.
  const CallOptions either = {.authorization = "Bearer " + daemon.token(),
                              .authority = tls.authority.Pem() + renewed.authority.Pem(),
                              .certificate = renewed.client.Pem(),
                              .key = renewed.client.KeyPem()};
  EXPECT_TRUE(Eventually([&] {
    return EvalAt(daemon.address(), either).ok() &&
           Eval(daemon, renewed.authority, &renewed.client).ok();
  }));
  EXPECT_EQ(Eval(daemon, renewed.authority, &tls.client).code(), Code::kUnavailable);
  repl.Write(FromJson<v1::ReplRequest>(R"({"line": "6 * 7"})").SerializeAsString());
  EXPECT_TRUE(Is(Next<v1::ReplResponse>(repl), R"({"answer": {"results": [42]}})"));
}

TEST(Tls, ABadRenewalIsLoggedOnceAndChangesNothing) {
  TlsFiles tls;
  const TlsFiles renewed;
  Daemon daemon({.flags = tls.MutualDaemonFlags()});
  const auto replace = [&](const std::string& path, const std::string& bytes) {
    std::filesystem::rename(tls.dir.Write("next", bytes), path);
  };
  replace(tls.server_key, renewed.server.KeyPem());
  replace(tls.ca, "junk");
  const std::string mismatch = "--tls-key " + tls.server_key + " does not match";
  daemon.process().WaitForErr(mismatch);
  daemon.process().WaitForErr("--tls-client-ca " + tls.ca + " is not in PEM");
  EXPECT_EQ(Eval(daemon, tls.authority, &tls.client), absl::OkStatus());

  // Once gRPC has these, it has read the old key again too.
  replace(tls.ca, renewed.authority.Pem());
  EXPECT_TRUE(Eventually([&] { return Eval(daemon, tls.authority, &renewed.client).ok(); }));
  replace(tls.server_cert, renewed.server.Pem());
  daemon.process().WaitForErr("renewed the TLS certificate");
  const std::string log = daemon.Stop().err;
  EXPECT_EQ(log.find(mismatch), log.rfind(mismatch));
}

TEST(Tls, ReadsFilesAsEditorsAndToolsSaveThem) {
  TlsFiles tls;
  const auto windows = [](const std::string& text) {
    std::string saved = "\xEF\xBB\xBF";
    for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
    return saved;
  };
  const std::string both = tls.dir.Write(
      "both.pem",
      windows(tls.server.KeyPem() + "subject=a\n" + tls.server.Pem() + tls.authority.Pem()));
  const std::string bundle =
      tls.dir.Write("bundle.pem", windows(Certificate().Issue("DNS:old", -1h).Pem()) +
                                      windows(tls.authority.Pem()));
  const std::array<timeval, 2> epoch = {};
  ASSERT_EQ(utimes(both.c_str(), epoch.data()), 0);
  const Daemon daemon(
      {.flags = {"--tls-cert", both, "--tls-key", both, "--tls-client-ca", bundle}});
  EXPECT_EQ(Eval(daemon, tls.authority, &tls.client), absl::OkStatus());
}

TEST(Tls, AFileThatCannotWorkStopsTheStart) {
  TlsFiles tls;
  const auto expect = [&](const std::string& cert, const std::string& key, const std::string& ca,
                          const std::string& text) {
    const ProcessResult result =
        RunProgram({LuadPath(), "--data-dir", tls.dir.Path("data"), "--listen", "127.0.0.1:0",
                    "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca});
    EXPECT_EQ(result.status, 1) << text;
    EXPECT_THAT(result.err, HasSubstr(text));
  };
  const auto file = [&](const std::string& bytes) { return tls.dir.Write("bad", bytes); };
  const std::string bad = tls.dir.Path("bad");
  const std::string &cert = tls.server_cert, &key = tls.server_key, &ca = tls.ca;
  const std::string pem = tls.server.Pem();
  const Certificate expired = tls.authority.Issue("IP:127.0.0.1", -1h);

  expect(bad, key, ca, "cannot read --tls-cert " + bad + ": No such file");
  expect(cert, bad, ca, "cannot read --tls-key " + bad + ": No such file");
  expect(cert, key, bad, "cannot read --tls-client-ca " + bad + ": No such file");
  expect(tls.dir.path(), key, ca, "must be a regular file");
  expect(file(""), key, ca, "is empty");
  expect(file("\xff\xfe-"), key, ca, "is in UTF-16");
  expect(file("text"), key, ca, "is not in PEM");
  expect(file(tls.server.Der()), key, ca, "seems to be in DER");
  expect(file(pem + pem.substr(0, 200)), key, ca, "is damaged in its certificate 2");
  expect(key, cert, ca, "holds no certificate");
  expect(cert, key, key, "--tls-client-ca " + key + " holds no certificate");
  expect(cert, cert, ca, "holds no private key");
  expect(cert, file(tls.server.KeyPem("password")), ca, "is encrypted");
  expect(cert, file(Certificate("secp256k1").KeyPem()), ca, "is of a kind that TLS cannot use");
  expect(cert, tls.client_key, ca, "does not match the first certificate");
  expect(file(tls.authority.Pem() + pem), key, ca, "does not match the first certificate");
  expect(file(expired.Pem() + expired.KeyPem()), bad, ca, "--tls-cert " + bad + " expired at 20");
  expect(cert, key, file(expired.Pem()), "--tls-client-ca " + bad + " expired at 20");
}

using GrpcurlTls = GrpcurlTest;

TEST_F(GrpcurlTls, ConnectsOnlyWithTheRightCertificate) {
  const TlsFiles tls;
  const TlsFiles foreign;
  daemon_.Restart({.flags = tls.MutualDaemonFlags()});
  const auto eval = [&](std::vector<std::string> argv) {
    argv.insert(argv.begin(), {"grpcurl", "-cacert", tls.ca});
    argv.insert(argv.end(), {"-H", "authorization: Bearer " + daemon_.token(), "-H",
                             "luad-namespace: a", "-d", R"({"source": "return 6 * 7"})",
                             WithoutScheme(daemon_.address()), "luad.v1.Luad/Eval"});
    return RunProgram(argv);
  };
  EXPECT_THAT(eval({"-cert", tls.client_cert, "-key", tls.client_key}).out, HasSubstr("    42\n"));
  EXPECT_NE(eval({"-connect-timeout", "1"}).status, 0);
  EXPECT_NE(
      eval({"-connect-timeout", "1", "-cert", foreign.client_cert, "-key", foreign.client_key})
          .status,
      0);
}

}  // namespace
}  // namespace luad::test

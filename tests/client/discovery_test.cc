// Nothing here connects: addresses are only compared.

#include "client/discovery.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "client/address.h"
#include "tests/client/testing.h"
#include "tests/support/temp_dir.h"

namespace luad::client {
namespace {

TEST(Address, IsHostAndPortOrASocket) {
  EXPECT_EQ(NormalizeAddress("[::1]:80").value(), "[::1]:80");
  EXPECT_EQ(NormalizeAddress("unix:///a/./b").value(), "unix:/a/b");
  EXPECT_EQ(NormalizeAddress("unix:s").value(),
            "unix:" + (std::filesystem::current_path() / "s").string());
  for (const char* bad : {"", "host", "7070", ":1", "a:0", "a:65536", "http://a:1",
                          "unix:", "tls://a", "tls://unix:1"}) {
    EXPECT_THAT(ErrorOf(NormalizeAddress(bad)), HasSubstr("is not HOST:PORT")) << bad;
  }
}

TEST(Address, IsLocalOnlyWhenCertain) {
  for (const char* address : {"127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1", "unix:/s"}) {
    EXPECT_TRUE(IsLocalAddress(address)) << address;
  }
  for (const char* address : {"192.0.2.1:1", "127.0.0.1.example:1", "localhost.example:1"}) {
    EXPECT_FALSE(IsLocalAddress(address)) << address;
  }
}

std::string Choice(const TransportHints& flags, const TransportHints& variables,
                   const std::string& address, bool known_plain = false) {
  const absl::StatusOr<bool> tls = ChooseTls(flags, variables, address, known_plain);
  if (!tls.ok()) return "error";
  return *tls ? "tls" : "plain";
}

TEST(ChooseTls, NothingLeavesTheMachineInClearUnlessAskedTo) {
  for (const char* far : {"192.0.2.1:1", "a.example:1", "[2001:db8::1]:1"}) {
    EXPECT_TRUE(NeedsTls(far, /*tls=*/false, /*plaintext=*/false).value());
    EXPECT_EQ(Choice({}, {}, far), "tls");
    EXPECT_EQ(Choice({}, {}, far, /*known_plain=*/true), "tls");
    EXPECT_EQ(Choice({.plaintext = true}, {}, far), "plain");
    EXPECT_EQ(Choice({}, {.plaintext = true}, far), "plain");
  }
  for (const char* near : {"127.0.0.1:1", "localhost:1", "[::1]:1", "unix:/s"}) {
    EXPECT_EQ(Choice({}, {}, near), "plain");
  }
}

TEST(ChooseTls, FlagsComeBeforeTheSchemeAndThatBeforeVariables) {
  const TransportHints tls = {.ca_file = "ca"};
  const TransportHints plain = {.plaintext = true};
  const TransportHints both = {.tls = true, .plaintext = true};
  EXPECT_EQ(Choice(tls, plain, "a.example:1"), "tls");
  EXPECT_EQ(Choice(plain, tls, "a.example:1"), "plain");
  EXPECT_EQ(Choice({}, plain, "tls://a.example:1"), "tls");
  EXPECT_EQ(Choice({}, tls, "127.0.0.1:1"), "tls");
  EXPECT_EQ(Choice({}, tls, "127.0.0.1:1", /*known_plain=*/true), "plain");
  EXPECT_EQ(Choice({}, tls, "unix:/s"), "plain");
  EXPECT_EQ(Choice(tls, {}, "unix:/s"), "error");
  EXPECT_EQ(Choice(plain, {}, "tls://a.example:1"), "error");
  EXPECT_EQ(Choice(both, {}, "a.example:1"), "error");
  EXPECT_EQ(Choice({}, both, "a.example:1"), "error");
}

TEST(ChooseTls, TheDaemonsOwnPlaintextVariableDoesNotCount) {
  setenv("LUAD_PLAINTEXT", "1", /*overwrite=*/1);
  EXPECT_EQ(Choice({}, TransportVariables().value(), "a.example:1"), "tls");
  unsetenv("LUAD_PLAINTEXT");
}

// A data folder as a running daemon keeps it.
class FindTargetTest : public ::testing::Test {
 protected:
  FindTargetTest() {
    dir_.Write("token", "found\n");
    dir_.Write("addresses", "127.0.0.1:5000\nunix:/run/s\n");
    EXPECT_EQ(flock(lock_, LOCK_EX), 0);
    hints_.data_dir = dir_.path();
  }
  ~FindTargetTest() override { close(lock_); }

  std::string Find(const std::optional<std::string>& address) {
    hints_.address = address;
    const absl::StatusOr<Target> target = FindTarget(hints_);
    return target.ok() ? target->token + "@" + target->address : ErrorOf(target);
  }

  test::TempDir dir_;
  int lock_ = open(dir_.Write("lock", "").c_str(), O_RDONLY | O_CLOEXEC);
  TargetHints hints_;
};

TEST_F(FindTargetTest, GivesTheTokenToRecordedAddresses) {
  EXPECT_EQ(Find(std::nullopt), "found@127.0.0.1:5000");
  EXPECT_EQ(Find("localhost:5000"), "found@127.0.0.1:5000");
  EXPECT_EQ(Find("unix:///run/s"), "found@unix:/run/s");
}

TEST_F(FindTargetTest, FollowsTheMarkOfTls) {
  dir_.Write("addresses", "tls://127.0.0.1:5000\nunix:/run/s\n");
  EXPECT_EQ(Find(std::nullopt), "found@unix:/run/s");
  EXPECT_EQ(Find("localhost:5000"), "found@tls://127.0.0.1:5000");
  EXPECT_TRUE(FindTarget(hints_).value().tls);
  hints_.transport_flags.ca_file = "ca";
  EXPECT_EQ(Find(std::nullopt), "found@tls://127.0.0.1:5000");
}

TEST_F(FindTargetTest, KeepsTheTokenFromOtherAddresses) {
  for (const std::string address : {"127.0.0.1:500", "[::1]:5000", "a.example:5000", "unix:/run"}) {
    EXPECT_EQ(Find(address), "@" + address);
  }
}

TEST_F(FindTargetTest, KeepsTheTokenOnceTheDaemonIsGone) {
  // Another client's probe is not a daemon.
  for (const int state : {LOCK_SH, LOCK_UN}) {
    ASSERT_EQ(flock(lock_, state), 0);
    EXPECT_EQ(Find("127.0.0.1:5000"), "@127.0.0.1:5000");
    EXPECT_EQ(Find(std::nullopt), "@127.0.0.1:7070");
  }
}

TEST_F(FindTargetTest, GivenTokenGoesAnywhereAndCannotBeEmpty) {
  hints_.token = "variable";
  EXPECT_EQ(Find("a.example:1"), "variable@a.example:1");
  hints_.token = "";
  EXPECT_EQ(Find(std::nullopt), "LUAD_TOKEN is empty");
  hints_.token_file = dir_.Write("mine", "\xEF\xBB\xBFmine\r\n");
  EXPECT_EQ(Find(std::nullopt), "mine@127.0.0.1:5000");
}

TEST_F(FindTargetTest, AfterARestartTheTokenWaitsForItsDaemon) {
  const Target before = FindTarget(hints_).value();
  ASSERT_EQ(flock(lock_, LOCK_UN), 0);
  EXPECT_FALSE(FindTargetAgain(hints_, before));
  ASSERT_EQ(flock(lock_, LOCK_EX), 0);
  dir_.Write("addresses", "127.0.0.1:5001\n");
  EXPECT_EQ(FindTargetAgain(hints_, before).value().address, "127.0.0.1:5001");
  hints_.address = before.address;
  EXPECT_FALSE(FindTargetAgain(hints_, before));

  hints_.token = "given";
  EXPECT_EQ(FindTargetAgain(hints_, FindTarget(hints_).value()).value().address, before.address);
}

}  // namespace
}  // namespace luad::client

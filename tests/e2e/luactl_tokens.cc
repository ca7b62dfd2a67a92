// Tokens, namespaces, and how luactl reports a refusal.

#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::MatchesRegex;
using ::testing::Not;
using Words = std::vector<std::string>;

class LuactlTokens : public LuactlTest {
 protected:
  struct Token {
    std::string id;
    ProcessOptions use;
  };

  Token Create(Words flags) {
    flags.insert(flags.begin(), {"token", "create"});
    const ProcessResult made = Luactl(std::move(flags));
    EXPECT_EQ(made.status, 0) << made.err;
    EXPECT_THAT(made.out, MatchesRegex("[^ \n]+\n"));
    const std::string rest = made.err.substr(std::string_view("created token ").size());
    return {rest.substr(0, rest.find(' ')), {.env = {{"LUAD_TOKEN", made.out}}}};
  }
};

TEST_F(LuactlTokens, CreateListAndRevoke) {
  const Token token = Create({"--namespace", "shop", "--role", "run", "--label", "night shift",
                              "--expires", "90m", "--max-cpu", "2s", "--max-memory", "8MiB"});
  EXPECT_EQ(Succeeded(daemon_.Luactl({"eval", "1"}, token.use)), "1\n");
  EXPECT_THAT(Succeeded(Luactl({"token", "list", "-n", "shop"})),
              MatchesRegex("ID +NAMESPACE +ROLE +AGE +EXPIRES +CPU +MEMORY +LABEL\n" + token.id +
                           " +shop +run +[0-9.]+m?s +1h[0-9]+m +2.0s +8.0MiB +night shift\n"));
  EXPECT_THAT(Succeeded(Luactl({"token", "list"})), Not(HasSubstr(token.id)));
  EXPECT_THAT(Succeeded(Luactl({"token", "list", "--all-namespaces"})), HasSubstr(token.id));

  EXPECT_EQ(Succeeded(Luactl({"token", "revoke", token.id})), "revoked " + token.id + "\n");
  EXPECT_THAT(Failed(4, daemon_.Luactl({"eval", "1"}, token.use)), HasSubstr("refused the token"));
  EXPECT_THAT(Failed(4, Luactl({"token", "revoke", token.id})), HasSubstr("no "));
}

TEST_F(LuactlTokens, TheListSaysWhoMadeEachAlsoAfterARestart) {
  const Token admin = Create({"--role", "admin"});
  EXPECT_EQ(daemon_.Luactl({"token", "create", "--role", "run", "--label", "x"}, admin.use).status,
            0);
  const std::string field = R"("created_by":")" + admin.id + '"';
  EXPECT_THAT(Succeeded(Luactl({"token", "list", "-o", "json"})), HasSubstr(field));
  Succeeded(Luactl({"token", "revoke", admin.id}));
  daemon_.Restart();
  EXPECT_THAT(Succeeded(Luactl({"token", "list"})),
              MatchesRegex("ID .* CREATED BY +LABEL\n.* run .* " + admin.id + " +x\n"));
}

TEST_F(LuactlTokens, JsonHasTheSecretOnlyOnce) {
  const std::string made =
      Succeeded(Luactl({"token", "-o", "json", "create", "--role", "call", "--max-timeout", "1m"}));
  EXPECT_THAT(made, MatchesRegex(R"(\{"type":"token","id":"[^"]+","namespace":"default",)"
                                 R"("role":"call","label":"","created":"[^"]+Z",)"
                                 R"("max_timeout_seconds":60,"value":"[^"]+"\}.)"));
  EXPECT_EQ(Succeeded(Luactl({"token", "list", "-o", "json"})),
            made.substr(0, made.find(",\"value\"")) + "}\n");
}

TEST_F(LuactlTokens, ASecretThatCannotBeWrittenIsReported) {
  EXPECT_THAT(Failed(2, Shell("luactl token create --role call > /dev/full")),
              ContainsRegex("remove it with luactl token revoke [^ \n]+\n"));
}

TEST_F(LuactlTokens, MisuseExitsWithTwo) {
  EXPECT_THAT(Failed(2, Luactl({"token", "create"})), HasSubstr("--role is required"));
  EXPECT_THAT(Failed(2, Luactl({"token", "create", "--role", "root"})), HasSubstr("root"));
  EXPECT_THAT(Failed(2, Luactl({"token", "make"})), HasSubstr("see 'luactl token --help'"));
  EXPECT_THAT(Failed(2, Luactl({"-n", "a\nb", "ps"})), HasSubstr("not the name of a namespace"));
  EXPECT_THAT(Failed(2, daemon_.Luactl({"ps"}, {.env = {{"LUAD_NAMESPACE", ""}}})),
              HasSubstr("is empty"));
  EXPECT_THAT(Succeeded(Luactl({"help", "token", "create"})), HasSubstr("--max-cpu"));
}

TEST_F(LuactlTokens, TheNamespaceComesFromTheFlagOrTheVariable) {
  const ProcessOptions shop = {.env = {{"LUAD_NAMESPACE", "shop"}}};
  Succeeded(daemon_.Luactl({"eval", "store.set('k', 7)"}, shop));
  EXPECT_EQ(Succeeded(Luactl({"--namespace", "shop", "eval", "store.get('k')"})), "7\n");
  EXPECT_EQ(Succeeded(daemon_.Luactl({"eval", "-n", "other", "store.get('k')"}, shop)), "null\n");
  EXPECT_EQ(Succeeded(Eval("store.get('k')")), "null\n");
}

TEST_F(LuactlTokens, ARoleOrANamespaceIsDenied) {
  const Token token = Create({"--role", "call"});
  EXPECT_THAT(Failed(4, daemon_.Luactl({"eval", "1"}, token.use)),
              AllOf(HasSubstr("permission denied: "), HasSubstr("role")));
  EXPECT_THAT(Failed(4, daemon_.Luactl({"-n", "shop", "call", "s", "f"}, token.use)),
              AllOf(HasSubstr("permission denied: "), HasSubstr("namespace")));
}

TEST_F(LuactlTokens, RevokingEndsOpenStreams) {
  const Token token = Create({"--role", "run"});
  const std::string source = "print('ready') task.sleep(math.huge)";
  std::string job = Succeeded(Luactl({"submit", "-"}, source));
  job.pop_back();
  Process run = daemon_.StartLuactl({"eval", source}, token.use);
  Process logs = daemon_.StartLuactl({"logs", "-f", job}, token.use);
  Process repl = daemon_.StartLuactl({"repl"}, {.env = token.use.env, .input = source + "\n"});
  for (Process* process : {&run, &logs, &repl}) process->WaitForOut("ready");
  Succeeded(Luactl({"token", "revoke", token.id}));
  for (Process* process : {&run, &logs, &repl}) {
    EXPECT_EQ(process->Wait().status, 4) << process->Err();
    EXPECT_THAT(process->Err(), AllOf(HasSubstr("refused the token"), HasSubstr("revoked")));
  }
}

TEST(LuactlRefused, AFullDaemonExitsWithFour) {
  const Daemon daemon({.flags = {"--max-scripts", "1"}});
  Process first = daemon.StartLuactl({"eval", "print('ready') task.sleep(math.huge)"});
  first.WaitForOut("ready");
  EXPECT_THAT(Failed(4, daemon.Luactl({"eval", "1"})),
              AllOf(HasSubstr("over a limit of the daemon: "), HasSubstr("script")));
}

}  // namespace
}  // namespace luad::test

// What namespaces have to themselves, beyond the table in access_test.cc.

#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using testing::HasSubstr;

TEST(Namespace, ItsHeaderMustNameExactlyOne) {
  Api api;
  for (const std::string& name :
       std::vector<std::string>{"", "a b", "a/b", "a=b", "-a", "..", "*", std::string(64, 'a')}) {
    EXPECT_TRUE(Fails(api.AsOwner(name).TryEval(Script("")), Code::kInvalidArgument,
                      "luad-namespace: a namespace's name must have 1 to 63"))
        << name;
  }
  for (const std::string& name :
       std::vector<std::string>{"0", "Team_1.eu-west", std::string(63, 'a')}) {
    EXPECT_TRUE(api.AsOwner(name).TryEval(Script("")).ok()) << name;
  }
  for (const char* header : {"luad-namespace", "authorization"}) {
    RpcCall call(api.address(), "luad.v1.Luad/Repl",
                 {.authorization = "Bearer " + api.token(),
                  .headers = {{"luad-namespace", "a"}, {header, "b"}}});
    EXPECT_TRUE(Fails(call.Finish(), Code::kInvalidArgument, "is given twice"));
  }
}

TEST(Namespace, IsDefaultUnlessNamedEvenWithoutAuthentication) {
  Api api({.flags = {"--no-auth"}});
  EXPECT_FALSE(api.Eval("store.set('k', 1)").has_error());
  EXPECT_TRUE(Is(api.AsOwner("default").Eval("return store.get('k')"), R"({"results": [1]})"));
  EXPECT_TRUE(Is(api.AsOwner("a").Eval("return store.get('k')"), R"({"results": [null]})"));
}

TEST(Namespace, HasItsOwnServicesAndSecretsAlsoAfterACrash) {
  TempDir dir;
  Api api({.flags = {"--secret", "a/key=" + dir.Write("a", "of a"), "--secret",
                     "b/key=" + dir.Write("b", "of b")}});
  for (const char* name : {"a", "b"}) {
    const v1::Service service = api.AsOwner(name).Deploy(
        "s",
        "return {get = function() print(script.secret('key')) return script.secret('key') end}");
    EXPECT_EQ(service.version(), 1);
  }
  EXPECT_THAT(api.process().Err(), HasSubstr("service b/s: version 1 is deployed"));
  api.Kill();
  api.Restart();
  EXPECT_TRUE(Is(Must(api.AsOwner("a").Call("s", "get")), R"({"results": ["of a"]})"));
  EXPECT_TRUE(
      Is(api.AsOwner("b").Eval("return service.call('s', 'get')"), R"({"results": ["of b"]})"));
  EXPECT_THAT(api.Logs("s"), testing::AllOf(HasSubstr("of b"), testing::Not(HasSubstr("of a"))));
  Require(api.Undeploy("s"));
  EXPECT_TRUE(api.AsOwner("a").Call("s", "get").ok());
}

TEST(Namespace, AForeignScriptOfAnyKindIsUnknown) {
  Api api;
  api.AsOwner("a");
  const std::string ended = api.Submit("");
  Must(api.Wait(ended));
  RpcCall run = api.Start("Run", Script("task.sleep(600)"));
  const std::vector<std::string> ids = {ended,
                                        api.Submit("task.sleep(600)"),
                                        Next<v1::RunResponse>(run).started().id(),
                                        api.Deploy("s", "return {f = print}").id(),
                                        "s",
                                        "service/s"};
  api.AsOwner("b");
  const Api empty;
  for (const std::string& id : ids) {
    for (const char* method : {"Get", "Wait", "Watch", "Cancel", "Inspect"}) {
      // In all of these, the id is the first field.
      const auto request = About<v1::GetRequest>(id);
      const absl::Status status = api.Start(method, request).Finish();
      EXPECT_EQ(status.code(), Code::kNotFound) << method << " " << id;
      EXPECT_EQ(status, empty.Start(method, request).Finish());
    }
  }
  const std::string page = api.AsOwner("a").List(R"({"pageSize": 1})").next_page_token();
  EXPECT_TRUE(Is(api.AsOwner("b").List(R"({"all": true, "pageToken": ")" + page + "\"}"), "{}"));
  EXPECT_EQ(api.AsOwner("a").List().scripts_size(), 3);
}

TEST(Namespace, KeepsItsJobsAndItsRoomForServicesWhateverOthersDo) {
  Api api({.flags = {"--keep-jobs", "1", "--max-services", "1"}});
  const std::string kept = api.AsOwner("a").Submit("");
  Must(api.Wait(kept));
  api.AsOwner("b");
  for (int i = 0; i < 3; ++i) Must(api.Wait(api.Submit("")));
  api.Deploy("s", "return {f = print}");
  EXPECT_TRUE(Fails(api.TryDeploy(Version("t", "return {f = print}")), Code::kResourceExhausted,
                    "--max-services"));
  EXPECT_TRUE(api.AsOwner("a").Get(kept).ok());
  EXPECT_EQ(api.Deploy("t", "return {f = print}").version(), 1);
}

TEST(Namespace, CannotTakeAllTheRoomForJobs) {
  Api api({.flags = {"--max-scripts", "4", "--namespace-share", "50%"}});
  const std::string first = api.AsOwner("a").Submit("task.sleep(600)");
  api.Submit("task.sleep(600)");
  EXPECT_TRUE(Fails(api.TrySubmit(Script("")), Code::kResourceExhausted,
                    "4 scripts at once is reached; a namespace may take 50%"));
  EXPECT_EQ(Must(api.AsOwner("b").Wait(api.AsOwner("b").Submit(""))).info().state(), "done");
  Must(api.AsOwner("a").Cancel(first));
  EXPECT_TRUE(Eventually([&] { return api.TrySubmit(Script("")).ok(); }));
}

}  // namespace
}  // namespace luad::test

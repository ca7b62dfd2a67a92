// Every method against every kind of caller.

#include <algorithm>
#include <functional>
#include <set>

#include "tests/e2e/api.h"

namespace luad::test {
namespace {

// It names or fills everything in the namespace "a", and nothing elsewhere.
const std::string kMark = "only-in-a";
// From the least to the most.
const std::vector<std::string> kRoles = {"call", "run", "admin"};

// The ids of things in "a".
struct Things {
  std::string running_job;
  std::string ended_job;
  std::string token;
};

Things Furnish(Api& api) {
  api.AsOwner("a");
  const std::string named = R"({"name": ")" + kMark + "\"}";
  api.Deploy(kMark, "return {get = function() return store.get('mark') end}");
  Things things = {.running_job = api.Submit("task.sleep(600)", named),
                   .ended_job = api.Submit("local mark = '" + kMark + R"('
        store.set("mark", mark) channel.open("out"):send(mark) print(mark))",
                                           named),
                   .token = api.CreateToken("call", R"({"label": ")" + kMark + "\"}").token().id()};
  Must(api.Wait(things.ended_job));
  return things;
}

// How a call ended, with the bytes of all its replies.
struct Result {
  absl::Status status;
  std::string replies;
};

using Request = std::function<std::string(const Things&)>;
// Whether a call has read or changed "a". The Api acts there.
using Reached = std::function<bool(const Api&, const Things&, const Result&)>;

bool ShowsMark(const Api& /*api*/, const Things& /*things*/, const Result& result) {
  return result.replies.find(kMark) != std::string::npos;
}

struct Row {
  std::string method;
  std::string role;  // The least that may call it.
  Request request;
  Reached reached = ShowsMark;  // Null if it touches no namespace.
};

void PrintTo(const Row& row, std::ostream* out) { *out << row.method; }

template <typename Message>
Request Json(const std::string& json) {
  return [json](const Things&) { return FromJson<Message>(json).SerializeAsString(); };
}

template <typename Message>
Request IdOf(std::string Things::*id) {
  return [id](const Things& things) { return About<Message>(things.*id).SerializeAsString(); };
}

std::vector<Row> Rows() {
  const Request read_mark = Json<v1::ScriptRequest>(R"j({"source": "return store.get('mark')"})j");
  const std::string call = R"({"function": "get", "service": ")" + kMark + "\"}";
  return {
      {"Eval", "run", read_mark},
      {"Run", "run", read_mark},
      {"Check", "run", read_mark, nullptr},
      {"Repl", "run", Json<v1::ReplRequest>(R"j({"line": "store.get('mark')"})j")},
      {"Send", "call", Json<v1::SendRequest>(R"({"channel": "in", "value": 1})"),
       [](const Api& api, auto&, auto&) {
         return api.Receive(R"({"channel": "in", "timeout": "0s"})").ok();
       }},
      {"Receive", "run", Json<v1::ReceiveRequest>(R"({"channel": "out", "timeout": "0s"})")},
      {"Deploy", "run",
       Json<v1::DeployRequest>(R"({"name": "new", "source": "return {f = print}"})"),
       [](const Api& api, auto&, auto&) { return api.Undeploy("new").ok(); }},
      {"Undeploy", "run", Json<v1::UndeployRequest>(R"({"name": ")" + kMark + "\"}"),
       [](const Api& api, auto&, auto&) { return api.ListServices().services().empty(); }},
      {"ListServices", "run", Json<v1::ListServicesRequest>("{}")},
      {"Call", "call", Json<v1::CallRequest>(call),
       [](auto&, auto&, const Result& result) { return result.status.ok(); }},
      {"CallStream", "call", Json<v1::CallStreamRequest>(R"({"calls": [)" + call + "]}"),
       [](auto&, auto&, const Result& result) {
         v1::CallStreamResponse reply;
         ParseBytes(result.replies, reply);
         return reply.answers_size() == 1 && !reply.answers(0).has_refusal();
       }},
      {"Submit", "run", read_mark,
       [](const Api& api, auto&, const Result& result) {
         v1::SubmitResponse reply;
         ParseBytes(result.replies, reply);
         const absl::StatusOr<v1::Job> job = api.Wait(reply.id());
         return job.ok() && job->results().at(0).string_value() == kMark;
       }},
      {"Get", "run", IdOf<v1::GetRequest>(&Things::running_job)},
      {"Wait", "run", IdOf<v1::WaitRequest>(&Things::ended_job)},
      {"Watch", "run", IdOf<v1::WatchRequest>(&Things::ended_job)},
      {"Cancel", "run", IdOf<v1::CancelRequest>(&Things::running_job),
       [](const Api& api, const Things& things, auto&) {
         return Must(api.Get(things.running_job)).info().state() == "cancelled";
       }},
      {"List", "run", Json<v1::ListRequest>(R"({"all": true})")},
      {"Inspect", "run", IdOf<v1::InspectRequest>(&Things::running_job)},
      {"CreateToken", "admin", Json<v1::CreateTokenRequest>(R"({"role": "run"})"),
       [](const Api& api, auto&, const Result& result) {
         v1::CreateTokenResponse reply;
         ParseBytes(result.replies, reply);
         return reply.has_token() &&
                Must(api.ListTokens()).DebugString().find(reply.token().id()) != std::string::npos;
       }},
      {"ListTokens", "admin", Json<v1::ListTokensRequest>("{}")},
      {"RevokeToken", "admin", IdOf<v1::RevokeTokenRequest>(&Things::token),
       [](const Api& api, const Things& things, auto&) {
         return Must(api.ListTokens()).DebugString().find(things.token) == std::string::npos;
       }},
  };
}

TEST(AccessTable, HasARowForEveryMethod) {
  std::multiset<std::string> methods;
  const auto* service = v1::Limits::descriptor()->file()->FindServiceByName("Luad");
  for (int i = 0; i < service->method_count(); ++i) methods.emplace(service->method(i)->name());
  std::multiset<std::string> rows;
  for (const Row& row : Rows()) rows.insert(row.method);
  EXPECT_EQ(rows, methods);
}

class Access : public testing::TestWithParam<Row> {
 protected:
  // Makes the row's call as whoever `api` acts as.
  [[nodiscard]] Result Try(const Api& api) const {
    RpcCall call = api.Start(GetParam().method, GetParam().request(things_));
    Result result;
    while (const auto reply = call.Read()) result.replies += *reply;
    result.status = call.Finish();
    return result;
  }

  void ExpectReach(const Result& result, bool reach) {
    const Reached& reached = GetParam().reached;
    if (!reached) return;
    EXPECT_EQ(reached(api_.AsOwner("a"), things_, result), reach) << result.status;
  }

  void ExpectRefusal(const Api& api, Code code, const std::string& text) {
    const Result result = Try(api);
    EXPECT_TRUE(Fails(result.status, code, text));
    EXPECT_EQ(result.replies, "");
    ExpectReach(result, false);
  }

  void ExpectSuccess(const Api& api) {
    const Result result = Try(api);
    EXPECT_EQ(result.status, absl::OkStatus());
    ExpectReach(result, true);
    things_ = Furnish(api_);
  }

  v1::CreateTokenResponse NewToken(const std::string& name_space, const std::string& role,
                                   const std::string& json = "{}") {
    return api_.AsOwner(name_space).CreateToken(role, json);
  }

  Api api_;
  Things things_ = Furnish(api_);
};

TEST_P(Access, IsOnlyForItsRolesInTheirNamespace) {
  constexpr Code kUnknown = Code::kUnauthenticated;
  constexpr Code kDenied = Code::kPermissionDenied;
  ExpectRefusal(api_.As("", "a"), kUnknown, "Bearer");
  ExpectRefusal(api_.As("bad", "a"), kUnknown, "not valid");
  std::string altered = NewToken("a", "admin").secret();
  altered.back() ^= 1;
  ExpectRefusal(api_.As(altered), kUnknown, "not valid");
  const std::string expired = NewToken("a", "admin", R"({"lifetime": "0.000000001s"})").secret();
  ExpectRefusal(api_.As(expired), kUnknown, "not valid");
  const v1::CreateTokenResponse revoked = NewToken("a", "admin");
  Require(api_.RevokeToken(revoked.token().id()));
  ExpectRefusal(api_.As(revoked.secret()), kUnknown, "not valid");

  const std::string foreign = NewToken("b", "admin").secret();
  ExpectRefusal(api_.As(foreign, "a"), kDenied, "only for the namespace 'b'");
  // In its own namespace, it learns no more than from a daemon that has nothing.
  const Result outside = Try(api_.As(foreign));
  ExpectReach(outside, false);
  const Result unknown = Try(Api());
  EXPECT_EQ(outside.status, unknown.status);
  // Nor does the daemon's own token stray from the namespace that it has picked, but to revoke.
  if (GetParam().method != "RevokeToken") ExpectReach(Try(api_.AsOwner()), false);

  const auto least = std::ranges::find(kRoles, GetParam().role);
  for (auto role = kRoles.begin(); role != kRoles.end(); ++role) {
    SCOPED_TRACE(*role);
    api_.As(NewToken("a", *role).secret());
    role < least ? ExpectRefusal(api_, kDenied, "needs the role '" + *least + "'")
                 : ExpectSuccess(api_);
  }
  ExpectSuccess(api_.As(NewToken("a", *least).secret(), "a"));
  ExpectSuccess(api_.AsOwner("a"));
}

INSTANTIATE_TEST_SUITE_P(EveryMethod, Access, testing::ValuesIn(Rows()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace luad::test

// Eval and Check.

#include <cmath>

#include "luad/limits.h"
#include "tests/e2e/api.h"

namespace luad::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Eval : public testing::Test {
 protected:
  void ExpectValueError(const std::string& source, const std::string& start) {
    const v1::EvalResponse reply = api_.Eval(source);
    EXPECT_EQ(reply.error().kind(), "value") << source;
    EXPECT_THAT(reply.error().message(), testing::StartsWith(start));
    EXPECT_THAT(reply.error().message(), testing::EndsWith("use the packed form"));
    EXPECT_EQ(reply.results_size(), 0);
  }

  v1::EvalResponse EvalBytes(const std::string& file) {
    v1::ScriptRequest request;
    request.set_source_bytes(file);
    return api_.TryEval(request).value();
  }

  void ExpectStillServing() { EXPECT_TRUE(Is(api_.Eval("return 1"), R"({"results": [1]})")); }

  Api api_{{.flags = {"--log-level", "debug"}}};
};

TEST_F(Eval, GivesResultsOutputLogsAndEmittedValues) {
  EXPECT_TRUE(Is(api_.Eval("local a, b = ... print('sum') log.warn('careful') script.emit({a}) "
                           "script.progress(1, 2) return a + b, math.type(a), arg[0]",
                           R"({"args": [2, 3], "name": "sum.lua"})"),
                 R"({"results": [5, "integer", "sum.lua"], "output": "sum\n",
                     "logs": [{"level": "warn", "text": "careful"}], "emitted": [{"value": [2]}]})"));
}

TEST_F(Eval, ReportsUsage) {
  const v1::Usage usage = api_.Eval("local s = ('x'):rep(1 << 20) task.sleep(1.01)").usage();
  EXPECT_GE(usage.peak_memory(), kMiB);
  EXPECT_GE(usage.elapsed().seconds(), 1);
  EXPECT_GT(usage.cpu().nanos(), 0);
}

TEST_F(Eval, KeepsHolesAndShapes) {
  EXPECT_TRUE(Is(api_.Eval("return {1, nil, 3}"), R"({"results": [[1, null, 3]]})"));
  EXPECT_TRUE(Is(api_.Eval("return nil, 2"), R"({"results": [null, 2]})"));
  EXPECT_TRUE(Is(api_.Eval("return ...", R"({"args": [{"a": [], "b": {}, "c": null}, null, 0.5]})"),
                 R"({"results": [{"a": [], "b": {}, "c": null}, null, 0.5]})"));
  EXPECT_TRUE(
      Is(api_.Eval("return {[10] = 1, [0.5] = 2}"), R"({"results": [{"10": 1, "0.5": 2}]})"));
}

TEST_F(Eval, KeepsTheSignOfZero) {
  v1::ScriptRequest request = Script("local z = ... return 1 / z < 0, z");
  request.add_args()->set_number_value(-0.0);
  const v1::EvalResponse reply = api_.TryEval(request).value();
  ASSERT_EQ(reply.results_size(), 2);
  EXPECT_TRUE(reply.results(0).bool_value());
  EXPECT_TRUE(std::signbit(reply.results(1).number_value()));
}

TEST_F(Eval, ResultsThatThePlainFormCannotHoldFailTheScript) {
  ExpectValueError("return 9007199254740993", "result 1: ");
  ExpectValueError("return 1, {items = {1, 2, 0/0}}", "result 2.items[3]: ");
  ExpectValueError("return '\\xff'", "result 1: ");
  ExpectValueError("return {[1] = 1, ['1'] = 2}", "result 1: ");
  ExpectValueError("local t = {} for i = 1, 30 do t = {t} end return t", "result 1[1]");
  // 4 MB when packed, and 44 MB as doubles.
  ExpectValueError("local t = {} for i = 1, 4e6 do t[i] = 1 end return t", "result 1[");
}

TEST_F(Eval, TheDeepestPlainValuesAreReadable) {
  const std::string nest = "local t = {} for i = 1, 29 do t = {k = t} end ";
  EXPECT_EQ(api_.Eval(nest + "return t").results_size(), 1);
  EXPECT_TRUE(api_.Run(nest + "error(t)").back().finished().error().has_value());
}

TEST_F(Eval, AnEmittedValueThatDoesNotFitStopsTheScriptThere) {
  for (const std::string value : {"{n = 0/0}", "{n = 0/0, ('x'):rep(1e5)}"}) {
    const std::string source = "script.emit(" + value + ") print('after')";
    ExpectValueError(source, "emitted value.n: ");
    EXPECT_EQ(api_.Eval(source).output(), "");
  }
  const v1::EvalResponse large = api_.Eval("script.emit(('x'):rep(1e5)) print('after')");
  EXPECT_EQ(large.output(), "after\n");
  EXPECT_EQ(large.emitted().at(0).value().string_value(), std::string(100'000, 'x'));
}

TEST_F(Eval, ThePackedFormIsExact) {
  const std::string packed("\x92\xcf\x00\x20\x00\x00\x00\x00\x00\x01\xc3", 11);
  EXPECT_EQ(api_.Eval("return 9007199254740993, true", R"({"packed": true})").packed_results(),
            packed);
  v1::ScriptRequest request = Script("script.emit(7) return ...");
  request.set_packed_args(packed);
  const v1::EvalResponse reply = api_.TryEval(request).value();
  EXPECT_EQ(reply.packed_results(), packed);
  EXPECT_EQ(reply.emitted().at(0).packed_value(), "\x07");
}

TEST_F(Eval, CarriesValuesBeyondGrpcsDefaultLimit) {
  v1::ScriptRequest request = Script("return ...");
  request.add_args()->set_string_value(std::string(15 * kMiB, 'x'));
  EXPECT_TRUE(api_.TryEval(request).value().results().at(0).string_value() ==
              request.args(0).string_value());
}

TEST_F(Eval, TextThatIsNotUtf8ComesWithItsBytes) {
  const v1::EvalResponse reply = api_.Eval(R"(print("\xff") log.info("é\xff") error("\xff"))");
  EXPECT_EQ(reply.output(), "\uFFFD\n");
  EXPECT_EQ(reply.output_bytes(), "\xff\n");
  EXPECT_EQ(reply.logs().at(0).text(), "é\uFFFD");
  EXPECT_EQ(reply.logs().at(0).text_bytes(), "é\xff");
  EXPECT_EQ(reply.error().message(), "script:1: \uFFFD");
  EXPECT_EQ(reply.error().message_bytes(), "script:1: \xff");
}

TEST_F(Eval, ErrorsHaveAKindATracebackAndTheirValue) {
  const v1::Error error = api_.Eval("local function f() error({code = 7}) end\nf()").error();
  EXPECT_EQ(error.kind(), "runtime");
  EXPECT_THAT(error.traceback(), HasSubstr("script:2"));
  EXPECT_TRUE(Is(error.value(), R"({"code": 7})"));

  const v1::Error unfit = api_.Eval("error({math.mininteger})").error();
  EXPECT_FALSE(unfit.has_value());
  EXPECT_EQ(unfit.packed_value(), std::string("\x91\xd3\x80\0\0\0\0\0\0\0", 10));

  const v1::Error cycle = api_.Eval("local t = {} t.t = t return t").error();
  EXPECT_EQ(cycle.kind(), "value");
  EXPECT_THAT(cycle.message(), HasSubstr("result 1.t"));
}

TEST_F(Eval, KeepsOneMebibyteAndCountsTheRest) {
  const v1::EvalResponse reply =
      api_.Eval("io.write('x', ('é'):rep(1 << 20)) log.info('left out too') return 1");
  EXPECT_EQ(reply.output().size(), kMiB - 1);
  EXPECT_EQ(reply.output_bytes(), "");
  EXPECT_EQ(reply.logs_size(), 0);
  EXPECT_EQ(reply.dropped_bytes(), kMiB + 2 + 12);
  EXPECT_EQ(reply.results_size(), 1);
}

TEST_F(Eval, TheLargestReplyFitsInOneMessage) {
  const v1::EvalResponse reply = api_.Eval(R"(
    local ones = {} for i = 1, 1000 do ones[i] = 1 end
    for i = 1, 1100 do script.emit(ones) end
    return ("x"):rep((16 << 20) - 16))");
  EXPECT_EQ(reply.results().at(0).string_value().size(), 16 * kMiB - 16);
  EXPECT_EQ(reply.emitted_size(), kMiB / 1003);
}

TEST_F(Eval, RunsFilesAsTheyWereSaved) {
  const v1::EvalResponse reply =
      EvalBytes("\xef\xbb\xbf#!/usr/bin/env lua\r\nprint('caf\xe9')\r\nerror('here')\r\n");
  EXPECT_EQ(reply.output_bytes(), "caf\xe9\n");
  EXPECT_EQ(reply.error().message(), "script:3: here");
  EXPECT_THAT(EvalBytes(std::string("\xff\xfex\0=\0001\0", 8)).error().message(),
              HasSubstr("UTF-16"));
  EXPECT_EQ(EvalBytes("\x1bLuaT").error().kind(), "syntax");
}

TEST_F(Eval, RequiresTheModulesThatCameAlong) {
  EXPECT_TRUE(Is(api_.Eval("return require('a.b'), (require('c'))", R"({"modules": [
                     {"name": "a.b", "source": "return 1"},
                     {"name": "c", "sourceBytes": "cmV0dXJuIDI="}]})"),
                 R"({"results": [1, 2]})"));
}

TEST_F(Eval, AppliesTheRequestsLimits) {
  const auto kind = [this](const std::string& source, const std::string& limits) {
    return api_.Eval(source, R"({"limits": {)" + limits + "}}").error().kind();
  };
  EXPECT_EQ(kind("while true do pcall(function() while true do end end) end", R"("cpu": "0.05s")"),
            "cpu");
  EXPECT_EQ(kind("local t = {} for i = 1, 1e6 do t[i] = {} end", R"("memory": 1000000)"), "memory");
  EXPECT_EQ(kind("task.sleep(100)", R"("timeout": "0.05s")"), "timeout");
  EXPECT_EQ(kind("task.sleep(0.01)", R"("timeout": "315576000000s")"), "");
}

TEST_F(Eval, RefusesBadRequests) {
  const auto refused = [this](const std::string& json, const std::string& text) {
    return Fails(api_.TryEval(Script("return", json)), Code::kInvalidArgument, text);
  };
  EXPECT_TRUE(refused(R"({"sourceBytes": "eA=="})", "`source` or `source_bytes`"));
  EXPECT_TRUE(refused(R"({"args": [1], "packedArgs": "kA=="})", "`args` or `packed_args`"));
  EXPECT_TRUE(refused(R"({"args": [1, {"id": 9007199254740992}]})", "argument 2.id: "));
  EXPECT_TRUE(refused(R"({"packedArgs": "kg=="})", "argument"));
  EXPECT_TRUE(refused(R"({"limits": {"cpu": "-1s"}})", "limits.cpu cannot be negative"));
  EXPECT_TRUE(refused(R"({"limits": {"timeout": "0s"}})", "limits.timeout must be above zero"));
  EXPECT_TRUE(Fails(api_.TryEval(Script(std::string(4 * kMiB + 1, ' '))), Code::kResourceExhausted,
                    "4 MiB"));
  EXPECT_TRUE(Fails(api_.TryEval(Script(std::string(32 * kMiB, ' '))), Code::kResourceExhausted,
                    "the limit of 32 MiB (--max-message)"));
  EXPECT_TRUE(Fails(api_.Start("Nothing", "").Finish(), Code::kUnimplemented, ""));
  ExpectStillServing();
}

TEST_F(Eval, SaysWhyARequestDoesNotParse) {
  const auto refused = [this](const std::string& bytes, const std::string& text) {
    return Fails(api_.Start("Eval", bytes).Finish(), Code::kInvalidArgument, text);
  };
  EXPECT_TRUE(refused("\x0a\x01\xff", "field `source` is not valid UTF-8; use `source_bytes`"));
  EXPECT_TRUE(refused("\x42\x03\x0a\x01\xff", "field `modules.name` is not valid UTF-8"));
  EXPECT_TRUE(refused("\x22\x03\x1a\x01\xff", "field `args` is not valid UTF-8; use the packed"));
  EXPECT_TRUE(refused("\x0a\x7f", "not a valid luad.v1.ScriptRequest"));

  v1::ScriptRequest deep;
  google::protobuf::Value* value = deep.add_args();
  for (int i = 0; i < 60; ++i) value = value->mutable_list_value()->add_values();
  EXPECT_TRUE(refused(deep.SerializeAsString(), "field `args` is nested too deeply"));
  ExpectStillServing();
}

TEST_F(Eval, ALongStatusKeepsItsCodeAndItsCause) {
  std::string key;
  for (int i = 0; i < 1500; ++i) key += "é";
  v1::ScriptRequest request = Script("return");
  google::protobuf::Value* value = request.add_args();
  for (int i = 0; i < 31; ++i) value = &(*value->mutable_struct_value()->mutable_fields())[key];
  value->set_bool_value(true);
  const absl::Status status = api_.TryEval(request).status();
  EXPECT_TRUE(Fails(status, Code::kInvalidArgument, "more than 30 levels"));
  EXPECT_LT(status.message().size(), 1100);
}

TEST_F(Eval, ADeadlineStopsTheScript) {
  RpcCall call = api_.StartWatched("Eval", "task.sleep(1000)", 2s);
  EXPECT_EQ(call.Finish().code(), Code::kDeadlineExceeded);
  EXPECT_TRUE(Is(api_.Receive(R"({"channel": "fate"})").value(), R"({"value": "closed"})"));
  EXPECT_THAT(api_.process().Err(), HasSubstr(": timeout: "));
}

TEST_F(Eval, ADisconnectStopsTheScript) {
  api_.StartWatched("Eval", "task.sleep(1000)").Cancel();
  EXPECT_TRUE(Is(api_.Receive(R"({"channel": "fate"})").value(), R"({"value": "closed"})"));
  EXPECT_THAT(api_.process().Err(), HasSubstr(": cancelled: "));
}

TEST_F(Eval, CheckCompilesAndRunsNothing) {
  const auto check = [this](const std::string& source, const std::string& json = "{}") {
    return Await<v1::CheckResponse>(api_.Start("Check", Script(source, json))).value();
  };
  EXPECT_TRUE(Is(check("channel.open('c'):send(1) error('ran')"), "{}"));
  EXPECT_EQ(api_.Receive(R"({"channel": "c", "timeout": "0s"})").status().code(),
            Code::kDeadlineExceeded);

  const v1::Error error = check("x = 1\nx = = 2", R"({"name": "bad.lua"})").error();
  EXPECT_EQ(error.kind(), "syntax");
  EXPECT_THAT(error.message(), HasSubstr("bad.lua:2:"));
  EXPECT_THAT(check("", R"({"modules": [{"name": "a.b", "source": "?"}]})").error().message(),
              HasSubstr("a/b.lua:1:"));
}

}  // namespace
}  // namespace luad::test

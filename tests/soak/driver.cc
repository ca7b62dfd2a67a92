#include "tests/soak/driver.h"

#include <fmt/core.h>

#include <array>
#include <stdexcept>
#include <utility>
#include <vector>

namespace luad::soak {
namespace {

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

template <typename A, typename B>
void Expect(std::string_view what, const A& got, const B& wanted) {
  if (got != wanted) throw std::runtime_error(fmt::format("{}: {}, not {}", what, got, wanted));
}

void ExpectCode(const absl::Status& status, absl::StatusCode code) {
  if (status.code() != code) throw std::runtime_error("unexpected status " + status.ToString());
}

// Of any reply with `results` and `error`.
template <typename Reply>
double NumberIn(const Reply& reply) {
  if (reply.has_error()) throw std::runtime_error("the script failed: " + reply.error().message());
  Expect("results", reply.results_size(), 1);
  return reply.results(0).number_value();
}

v1::ScriptRequest Script(const std::string& source) {
  v1::ScriptRequest request;
  request.set_source(source);
  return request;
}

template <typename Request>
Request About(const std::string& id) {
  Request request;
  request.set_id(id);
  return request;
}

double SumTo(int last) { return last * (last + 1.0) / 2; }

std::string SumSource(int last) {
  return fmt::format("local sum = 0 for i = 1, {} do sum = sum + i end return sum", last);
}

}  // namespace

std::span<const Driver::Operation> Driver::Operations() {
  static constexpr std::array kOperations = std::to_array<Operation>({
      {"eval", 20, &Driver::Eval},
      {"large values", 1, &Driver::LargeValues},
      {"stream", 5, &Driver::ReadStream},
      {"abandoned stream", 5, &Driver::AbandonStream},
      {"call", 20, &Driver::Call},
      {"call stream", 5, &Driver::CallStream},
      {"deploy", 2, &Driver::Deploy},
      {"job", 3, &Driver::Job},
      {"cancelled job", 2, &Driver::CancelJob},
      {"store", 8, &Driver::Store},
      {"channel", 8, &Driver::Channel},
      {"workers", 4, &Driver::Workers},
      {"children", 4, &Driver::Children},
      {"runaway", 2, &Driver::Runaway},
      {"repl", 2, &Driver::Repl},
      {"token", 2, &Driver::Token},
      {"http", 5, &Driver::Http},
  });
  return kOperations;
}

Driver::Driver(client::ClientOptions owner, std::string name, std::string url, uint64_t seed)
    : options_(std::move(owner)), name_(std::move(name)), url_(std::move(url)), random_(seed) {
  v1::CreateTokenRequest request;
  request.set_role("admin");
  options_.token = Must(Must(client::Client::Create(options_))->CreateToken(request)).secret();
  client_ = Must(client::Client::Create(options_));
  Deploy();
}

size_t Driver::Draw() {
  std::vector<int> weights;
  for (const Operation& operation : Operations()) weights.push_back(operation.weight);
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random_);
}

void Driver::Leave() {
  v1::UndeployRequest request;
  request.set_name(name_);
  Must(client_->Undeploy(request));
}

int Driver::Between(int least, int most) {
  return std::uniform_int_distribution(least, most)(random_);
}

double Driver::Compute(const std::string& source) {
  return NumberIn(Must(client_->Eval(Script(source))));
}

v1::CallRequest Driver::CallWith(int argument) const {
  v1::CallRequest request;
  request.set_id(argument);
  request.set_service(name_);
  request.set_function(argument % 4 == 0 ? "later" : "now");
  request.add_args()->set_number_value(argument);
  return request;
}

void Driver::Eval() {
  const int last = Between(1, 20'000);
  v1::ScriptRequest request = Script(SumSource(last));
  request.set_isolated(last % 8 == 0);
  Expect("the sum", NumberIn(Must(client_->Eval(request))), SumTo(last));
}

void Driver::LargeValues() {
  const std::string text(Between(100'000, 3'000'000), 'a');
  v1::ScriptRequest request = Script("return (...):upper()");
  request.add_args()->set_string_value(text);
  const v1::EvalResponse reply = Must(client_->Eval(request));
  NumberIn(reply);
  Expect("the text is right", reply.results(0).string_value() == std::string(text.size(), 'A'),
         true);
}

void Driver::ReadStream() {
  const int last = Between(1, 100);
  double sum = 0;
  size_t bytes = 0;
  double result = 0;
  const auto request = Script(
      fmt::format("for i = 1, {0} do script.emit(i) print('123456789') end return {0}", last));
  Must(client_->Run(request, [&](const v1::RunResponse& event) {
    sum += event.emitted().value().number_value();
    bytes += event.output().text().size();
    if (event.has_finished()) result = NumberIn(event.finished());
    return absl::OkStatus();
  }));
  Expect("the sum of the values", sum, SumTo(last));
  Expect("the output's size", bytes, 10U * last);
  Expect("the result", result, last);
}

void Driver::AbandonStream() {
  int events = Between(1, 5);
  const auto request = Script("while true do print(('x'):rep(20000)) task.sleep(0.001) end");
  ExpectCode(client_->Run(request,
                          [&](const v1::RunResponse&) {
                            return --events > 0 ? absl::OkStatus() : absl::AbortedError("enough");
                          }),
             absl::StatusCode::kAborted);
}

void Driver::Call() {
  const int argument = Between(1, 1000);
  Expect("the product", NumberIn(Must(client_->Call(CallWith(argument)))), argument * factor_);
}

void Driver::CallStream() {
  const int count = Between(1, 300);
  v1::CallStreamRequest batch;
  for (int i = 1; i <= count; ++i) *batch.add_calls() = CallWith(i);
  const auto stream = client_->OpenCallStream();
  stream->Write(batch);
  if (count % 5 == 0) return;  // With its calls in flight.
  stream->CloseWrites();
  double sum = 0;
  for (v1::CallStreamResponse reply; stream->Read(reply);) {
    for (const v1::CallResponse& answer : reply.answers()) {
      Expect("the product", NumberIn(answer), static_cast<double>(answer.id()) * factor_);
      sum += static_cast<double>(answer.id());
    }
  }
  Must(stream->Finish());
  Expect("the sum of the ids", sum, SumTo(count));
}

void Driver::Deploy() {
  factor_ = Between(2, 1000);
  v1::DeployRequest request;
  request.set_name(name_);
  request.set_workers(Between(0, 2));
  request.set_source(fmt::format(R"(
    local function now(n) return n * {} end
    return {{now = now, later = function(n) task.sleep(0.001) return now(n) end}})",
                                 factor_));
  Expect("the error", Must(client_->Deploy(request)).error().message(), "");
  Call();
}

void Driver::Job() {
  const int last = Between(1, 100'000);
  const std::string id = Must(client_->Submit(Script("print('begun') " + SumSource(last)))).id();
  std::string output;
  Must(client_->Watch(About<v1::WatchRequest>(id), [&](const v1::WatchResponse& event) {
    output += event.output().text();
    return absl::OkStatus();
  }));
  Expect("the output", output, "begun\n");
  Expect("the sum", NumberIn(Must(client_->Wait(About<v1::WaitRequest>(id)))), SumTo(last));
}

void Driver::CancelJob() {
  const std::string id = Must(client_->Submit(Script("task.sleep(1000)"))).id();
  Expect("the id", Must(client_->Inspect(About<v1::InspectRequest>(id))).info().id(), id);
  bool listed = false;
  const v1::ListResponse page = Must(client_->List({}));
  for (const v1::ScriptInfo& script : page.scripts()) listed |= script.id() == id;
  Expect("it is listed", listed, true);
  Expect("the state", Must(client_->Cancel(About<v1::CancelRequest>(id))).state(), "cancelled");
}

void Driver::Store() {
  const int key = Between(1, 200);
  const int bytes = Between(1, 4000);
  const double count = Compute(fmt::format(R"(
    store.set("{0}/{1}", ("x"):rep({2}), 3600)
    assert(#store.get("{0}/{1}") == {2})
    if {2} % 3 == 0 then store.delete("{0}/{1}") assert(store.get("{0}/{1}") == nil) end
    return store.update("{0}", function(count) return (count or 0) + 1 end))",
                                           name_, key, bytes));
  Expect("the count", count, ++stored_count_);
}

void Driver::Channel() {
  // A new name each time, so that channels which are not freed would add up.
  const std::string channel = fmt::format("{}/{}", name_, random_());
  const int number = Between(1, 1000);
  v1::SendRequest send;
  send.set_channel(channel);
  send.mutable_value()->set_number_value(number);
  Must(client_->Send(send));
  Expect("the value",
         Compute(fmt::format(
             "local c = channel.open('{}') local n = c:recv() c:send(n + 1) return n", channel)),
         number);
  v1::ReceiveRequest receive;
  receive.set_channel(channel);
  Expect("the answer", Must(client_->Receive(receive)).value().number_value(), number + 1);
  receive.mutable_timeout()->set_nanos(1000);
  ExpectCode(client_->Receive(receive).status(), absl::StatusCode::kDeadlineExceeded);
}

void Driver::Workers() {
  const int count = Between(1, 12);
  Expect("the sum",
         Compute(fmt::format(R"(
    local workers, sum = {{}}, 0
    for i = 1, {} do workers[i] = thread.spawn("task.sleep(0.001) return ...", i) end
    for _, worker in ipairs(workers) do sum = sum + worker:join() end
    return sum)",
                             count)),
         SumTo(count));
}

void Driver::Children() {
  const int last = Between(1, 5000);
  Expect("the sum",
         Compute(fmt::format(R"(
    assert(not script.eval("while true do end", {{cpu = 0.002}}))
    return select(2, assert(script.eval("{}", {{cpu = 5}}))))",
                             SumSource(last))),
         SumTo(last));
}

void Driver::Runaway() {
  struct Case {
    const char* kind;
    const char* source;
  };
  static constexpr std::array kCases = std::to_array<Case>({
      {"cpu", "while true do pcall(function() while true do end end) end"},
      {"cpu", "return (('a'):rep(40)):find(('a*'):rep(40) .. 'b')"},
      {"memory", "local t = {} for i = 1, 1e9 do t[i] = {i} end"},
      {"memory", "local s = 'x' while true do s = s .. s end"},
      {"memory", "while true do task.spawn(task.sleep, 1000) end"},
      {"timeout", "task.sleep(1000)"},
      {"deadlock", "channel.new():recv()"},
  });
  const Case& chosen = kCases.at(Between(0, kCases.size() - 1));
  const std::string_view kind = chosen.kind;
  v1::ScriptRequest request = Script(chosen.source);
  v1::Limits& limits = *request.mutable_limits();
  if (kind == "cpu") limits.mutable_cpu()->set_nanos(20'000'000);
  if (kind == "timeout") limits.mutable_timeout()->set_nanos(20'000'000);
  limits.set_memory(4 << 20);
  Expect(chosen.source, Must(client_->Eval(request)).error().kind(), kind);
}

void Driver::Repl() {
  const int number = Between(1, 1000);
  const auto stream = client_->OpenRepl();
  v1::ReplRequest request;
  for (const std::string& line : {fmt::format("x = {} return 0", number), std::string("x + 1")}) {
    request.set_line(line);
    stream->Write(request);
  }
  double sum = 0;
  v1::ReplResponse reply;
  for (int answers = 0; answers < 2; answers += reply.has_answer() ? 1 : 0) {
    Expect("the stream is open", stream->Read(reply), true);
    if (reply.has_answer()) sum += NumberIn(reply.answer());
  }
  Expect("the answers", sum, number + 1);
}

void Driver::Token() {
  v1::CreateTokenRequest request;
  request.set_role("run");
  const v1::CreateTokenResponse made = Must(client_->CreateToken(request));
  client::ClientOptions options = options_;
  options.token = made.secret();
  const auto guest = Must(client::Client::Create(options));
  const absl::Status ended = guest->Run(Script("task.sleep(1000)"), [&](const v1::RunResponse&) {
    return client_->RevokeToken(About<v1::RevokeTokenRequest>(made.token().id()));
  });
  ExpectCode(ended, absl::StatusCode::kUnauthenticated);
  ExpectCode(guest->Eval(Script("")).status(), absl::StatusCode::kUnauthenticated);
}

void Driver::Http() {
  const int bytes = Between(1, 50'000);
  Expect("the body's size",
         Compute(fmt::format(R"(
    local body = ("x"):rep({})
    local response = assert(http.post("{}", body))
    assert(response.status == 200 and response.body == body)
    return #response.body)",
                             bytes, url_)),
         bytes);
}

}  // namespace luad::soak

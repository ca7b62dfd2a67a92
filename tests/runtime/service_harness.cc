#include "tests/runtime/service_harness.h"

#include <msgpack.hpp>
#include <sstream>

namespace luad::testing {

Answer Answers::Next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !answers_.empty(); });
  Answer answer = std::move(answers_.front());
  answers_.pop_front();
  return answer;
}

std::string Answers::NextText() {
  const Answer answer = Next();
  if (!answer.refusal.ok()) return answer.refusal.ToString();
  if (answer.failure) {
    return std::string(ErrorKindName(answer.failure->kind)) + ": " + answer.failure->message;
  }
  std::ostringstream text;
  text << *msgpack::unpack(answer.packed_results.data(), answer.packed_results.size());
  return text.str();
}

void Answers::OnAnswers(std::span<Answer> answers) {
  const std::lock_guard lock(mutex_);
  for (Answer& answer : answers) answers_.push_back(std::move(answer));
  changed_.notify_all();
}

void Client::Send(std::string_view function, std::vector<int> args, Duration timeout) {
  msgpack::sbuffer packed;
  msgpack::pack(packed, args);
  const ServiceCall call = {{}, service, function, {packed.data(), packed.size()}, timeout};
  caller->Send({&call, 1});
}

Deployed ServiceTest::Create(std::string source, std::string name) {
  ServiceSpec spec;
  spec.script.name = name + ".lua";
  spec.name = std::move(name);
  spec.script.source = std::move(source);
  spec.script.limits = limits;
  spec.workers = workers;
  const auto run = std::make_shared<testing::Run>();
  Deployed deployed = {runtime().CreateService(std::move(spec), run).value(), run};
  run->script = deployed.service->script();
  return deployed;
}

Deployed ServiceTest::Deploy(std::string source, std::string name) {
  Deployed deployed = Create(std::move(source), std::move(name));
  deployed.service->Load();
  if (deployed.run->WaitUntilLoaded()) deployed.service->Publish();
  return deployed;
}

Client ServiceTest::Connect(std::string service, std::string_view name_space) {
  const auto answers = std::make_shared<Answers>();
  return {std::move(service), answers, runtime().NewCaller(name_space, answers)};
}

std::string ServiceTest::Call(std::string_view function, std::vector<int> args) {
  Client client = Connect();
  client.Send(function, std::move(args));
  return client.Next();
}

}  // namespace luad::testing

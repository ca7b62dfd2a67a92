// Deploys and calls services on a real Runtime inside the test's own process.

#pragma once

#include <deque>

#include "tests/runtime/harness.h"

namespace luad::testing {

// The answers to one caller, in the order in which they came.
class Answers final : public CallObserver {
 public:
  // These wait for one.
  Answer Next();
  // The results as JSON, or "kind: message", or the refusal's status.
  std::string NextText();

 private:
  void OnAnswers(std::span<Answer> answers) override;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Answer> answers_;
};

struct Client {
  void Send(std::string_view function, std::vector<int> args = {}, Duration timeout = kForever);
  std::string Next() { return answers->NextText(); }

  std::string service;
  std::shared_ptr<Answers> answers;
  std::shared_ptr<Caller> caller;
};

struct Deployed {
  std::shared_ptr<Service> service;
  std::shared_ptr<Run> run;
};

class ServiceTest : public RuntimeTest {
 protected:
  // Neither loads nor publishes it.
  Deployed Create(std::string source, std::string name = "s");
  // Publishes it if it loads.
  Deployed Deploy(std::string source, std::string name = "s");

  Client Connect(std::string service = "s", std::string_view name_space = kDefaultNamespace);
  std::string Call(std::string_view function, std::vector<int> args = {});

  // For the next Create or Deploy.
  ScriptLimits limits;
  int workers = 0;
};

}  // namespace luad::testing

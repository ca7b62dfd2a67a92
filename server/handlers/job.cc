// Submit, Get, Wait and Watch.

#include <fmt/core.h>

#include "server/directory.h"
#include "server/handlers/asking.h"

namespace luad::server {
namespace {

void ReplyWithJob(const Jobs::Record& job, const Form& form, Call& call) {
  const size_t bytes = job->outcome ? ResultBytes(*job->outcome) : 0;
  form.Finish<v1::Job>(call, bytes, [job, form](v1::Job& reply) {
    WriteInfo(job->info, *reply.mutable_info());
    reply.set_runs(job->runs);
    if (std::optional<Outcome> outcome = job->outcome) form.WriteResults(*outcome, reply);
  });
}

class SubmitHandler final : public HandlerOf<v1::ScriptRequest, ChangingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::ScriptRequest& request) override {
    const RpcLimits& limits = host().limits;
    const ScriptLimits defaults = {.cpu = limits.default_job_cpu,
                                   .memory_bytes = limits.default_job_memory_bytes,
                                   .timeout = limits.defaults.timeout};
    absl::StatusOr<ScriptSpec> spec =
        ReadScript(request, defaults, limits.ceilings, call().identity());
    if (!spec.ok()) return spec.status();
    if (absl::Status valid = host().runtime.Validate(*spec); !valid.ok()) return valid;
    Ask<std::string>(
        [&jobs = host().jobs, spec = *std::move(spec), restart = request.restart()](
            auto done) mutable { jobs.Submit(std::move(spec), restart, std::move(done)); },
        [this](std::string id) {
          v1::SubmitResponse reply;
          reply.set_id(std::move(id));
          call().Reply(reply);
        });
    return absl::OkStatus();
  }
};

class GetHandler final : public HandlerOf<v1::GetRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::GetRequest& request) override {
    Ask<Jobs::Record>([&jobs = host().jobs, key = KeyOf(request.id())](
                          auto done) { jobs.Get(key, true, std::move(done)); },
                      [this, form = Form(request.packed(), host().limits)](
                          const Jobs::Record& job) { ReplyWithJob(job, form, call()); });
    return absl::OkStatus();
  }
};

class WaitHandler final : public HandlerOf<v1::WaitRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::WaitRequest& request) override {
    const absl::StatusOr<Duration> timeout = ReadTimeout(request);
    if (!timeout.ok()) return timeout.status();
    const Key key = KeyOf(request.id());
    const Form form(request.packed(), host().limits);
    const auto reply = [this, form, key, timeout = *timeout](const Jobs::Record& job) {
      if (job->outcome) return ReplyWithJob(job, form, call());
      call().Finish(absl::DeadlineExceededError(fmt::format(
          "the job '{}' is still running after {}", key.name, FormatDuration(timeout))));
    };
    Jobs& jobs = host().jobs;
    if (*timeout != kForever) {
      // It looks once more, so that however short the time, a job that has ended is given.
      call().After(*timeout, [this, &jobs, key, reply] {
        Ask<Jobs::Record>([&jobs, key](auto done) { jobs.Get(key, true, std::move(done)); }, reply);
      });
    }
    Ask<Jobs::Record>(
        [&jobs, key, left = left()](auto done) { jobs.Wait(key, left, std::move(done)); }, reply);
    return absl::OkStatus();
  }
};

class WatchHandler final : public HandlerOf<v1::WatchRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::WatchRequest& request) override {
    form_ = Form(request.packed(), host().limits);
    number_ = request.after();
    const Follower::Options options = {.after = request.after(),
                                       .follow = !request.no_follow(),
                                       .progress_only = request.progress_only(),
                                       .left = left()};
    Ask<std::shared_ptr<Follower>>(
        [&directory = host().directory, key = KeyOf(request.id()), options](const auto& done) {
          done(directory.Follow(key, options));
        },
        [this](std::shared_ptr<Follower> follower) {
          follower_ = std::move(follower);
          OnWritten();
        });
    return absl::OkStatus();
  }

  void OnWritten() override {
    Ask<Follower::Page>([follower = follower_](auto done) { follower->Next(std::move(done)); },
                        [this](Follower::Page page) { Send(std::move(page)); });
  }

 private:
  void Send(Follower::Page page) {
    for (Event& event : page.events) {
      if (const uint64_t gap = event.number - number_ - 1; gap > 0) {
        Write(event.time, 0, [gap](auto& message) { message.mutable_dropped()->set_events(gap); });
      }
      number_ = event.number;
      const size_t bytes =
          std::holds_alternative<Emitted>(event.what) ? Payload(event.what).size() : 0;
      Write(event.time, bytes, [this, what = std::move(event.what)](auto& message) mutable {
        std::visit([&](auto& kind) { form_.WriteEvent(std::move(kind), message); }, what);
      });
    }
    if (page.progress) {
      Write(page.time, 0, [this, progress = *page.progress](auto& message) {
        form_.WriteEvent(progress, message);
      });
    }
    if (page.outcome) {
      const size_t bytes = ResultBytes(*page.outcome);
      Write(page.time, bytes, [this, outcome = *std::move(page.outcome)](auto& message) mutable {
        form_.WriteOutcome(std::move(outcome), *message.mutable_finished());
      });
    }
    if (page.last) return call().Finish(absl::OkStatus());
    if (page.events.empty() && !page.progress) OnWritten();
  }

  template <typename Fill>
  void Write(WallClock::time_point time, size_t value_bytes, Fill fill) {
    form_.Write<v1::WatchResponse>(
        call(), value_bytes,
        [number = number_, time, fill = std::move(fill)](auto& message) mutable {
          message.set_number(number);
          WriteTime(time, *message.mutable_time());
          fill(message);
        });
  }

  Form form_{false, host().limits};
  std::shared_ptr<Follower> follower_;
  uint64_t number_ = 0;
};

}  // namespace

Route SubmitRoute(const Host* host) {
  return MakeRoute<SubmitHandler>("luad.v1.Luad.Submit", Role::kRun, host);
}

Route GetRoute(const Host* host) {
  return MakeRoute<GetHandler>("luad.v1.Luad.Get", Role::kRun, host);
}

Route WaitRoute(const Host* host) {
  return MakeRoute<WaitHandler>("luad.v1.Luad.Wait", Role::kRun, host);
}

Route WatchRoute(const Host* host) {
  return MakeRoute<WatchHandler>("luad.v1.Luad.Watch", Role::kRun, host);
}

}  // namespace luad::server

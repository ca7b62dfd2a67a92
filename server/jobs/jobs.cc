#include "server/jobs/jobs.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/utf8.h"
#include "server/log.h"

namespace luad::server {
namespace {

using storage::Connection;

Outcome Interrupted(std::string message) {
  return {.packed_results = {},
          .failure = Failure{ErrorKind::kInterrupted, std::move(message)},
          .usage = {}};
}

// The most that a small ending has of an outcome, and of events.
constexpr size_t kSmallPartBytes = kSmallEndingBytes / 2;

constexpr const char* kEndingsText = " in results that wait for the disk";

// The same end, with a note in the place of its results or of most of its error.
Jobs::Record Shortened(const JobRecord& record, const std::string& cause) {
  const Outcome& outcome = *record.outcome;
  const std::string note =
      fmt::format("({}) could not be stored: {}", FormatBytes(ResultBytes(outcome)), cause);
  Failure failure = {ErrorKind::kValue, "the job returned, but its results " + note};
  if (outcome.failure) {
    failure = {outcome.failure->kind,
               fmt::format("{}; the whole error {}",
                           Abridge(ToUtf8(outcome.failure->message), kSmallPartBytes / 2), note)};
  }
  JobRecord shortened = {.info = record.info, .runs = record.runs, .ended = record.ended};
  shortened.info.state = StateAfter(failure.kind);
  shortened.outcome = {.packed_results = {}, .failure = std::move(failure), .usage = outcome.usage};
  return std::make_shared<const JobRecord>(std::move(shortened));
}

}  // namespace

// The observer's calls come on the runtime's threads, and use only what is constant.
class Jobs::Job final : public ScriptObserver, public std::enable_shared_from_this<Job> {
 public:
  Job(Jobs& jobs, const Key& key, JobRecord record, bool restart)
      : log(std::make_shared<EventLog>(jobs.keeper_, key, jobs.limits_.output_bytes)),
        record(std::move(record)),
        restart(restart),
        jobs_(jobs) {}

  Flow OnOutput(std::string_view bytes) override { return log->AddOutput(bytes); }

  Flow OnLog(LogLevel level, std::string_view text) override {
    return log->Add(LogLine{level, std::string(text)});
  }

  Flow OnEmit(std::string_view packed_value) override {
    return log->Add(Emitted{std::string(packed_value)});
  }

  void OnProgress(double done, double total) override { log->SetProgress({done, total}); }

  void OnFinish(Outcome outcome) override {
    jobs_.keeper_.Post([self = shared_from_this(), outcome = std::move(outcome)]() mutable {
      self->jobs_.OnFinish(self, std::move(outcome));
    });
  }

  [[nodiscard]] const Key& key() const { return log->owner(); }

  [[nodiscard]] ScriptInfo Info() const {
    ScriptInfo info = record.info;
    if (const auto status = script ? script->Status() : std::nullopt) TakeUsage(*status, info);
    info.progress = log->progress();
    return info;
  }

  [[nodiscard]] size_t EndingBytes(const JobRecord& ending) const {
    return ResultBytes(*ending.outcome) + log->waiting_bytes();
  }

  const std::shared_ptr<EventLog> log;
  JobRecord record;  // Without its outcome.
  bool restart;      // Whether the database has it down to start again.
  bool cancelled = false;
  bool ended = false;              // Its end is being stored.
  size_t ending_bytes = 0;         // Its part of `ending_bytes_`.
  size_t refused_bytes = 0;        // Its part of `refused_bytes_`.
  std::shared_ptr<Script> script;  // Null unless it runs.
  Waiters<Record> waiters;
  Waiters<absl::StatusOr<Record>> cancellers;

 private:
  Jobs& jobs_;
};

void Jobs::Recover(tables::UnfinishedJob unfinished, absl::StatusOr<ScriptSpec> spec) {
  const Key& key = unfinished.key;
  const std::shared_ptr<Job> job = Add(key, std::move(unfinished.record), unfinished.restart);
  if (!job->restart)
    return OnFinish(job, Interrupted("the daemon stopped before the job had ended"));
  const uint32_t runs = ++job->record.runs;
  job->log->Add(
      LogLine{LogLevel::kWarn, fmt::format("the daemon stopped; starting again (run {})", runs)});
  // If this fails, the job's end stores the count.
  keeper_.Write(
      key.name_space, 0,
      [job, runs](Connection& db) {
        tables::CountRuns(db, job->key(), runs);
        return absl::OkStatus();
      },
      [](const absl::Status&) {});
  const absl::Status started = spec.ok() ? Start(job, *std::move(spec)) : spec.status();
  if (started.ok()) return;
  OnFinish(job, Interrupted("the job cannot start again: " + std::string(started.message())));
}

void Jobs::RemoveOld() {
  SweepAfter(Duration::zero());
  Trim();
}

void Jobs::Submit(ScriptSpec spec, bool restart, Done<std::string> done) {
  if (stopping_) return done(ShuttingDown());
  if (!held_.Fits(spec.name_space, most_jobs_, share_)) {
    return done(absl::ResourceExhaustedError(
        share_.Refusal(fmt::format("{} scripts at once", most_jobs_))));
  }
  if (!ending_bytes_.Fits(spec.name_space, most_ending_bytes_ / 2, share_, 0)) {
    return done(absl::ResourceExhaustedError(
        share_.Refusal(FormatBytes(most_ending_bytes_ / 2) + kEndingsText)));
  }
  const Key key = {spec.name_space, runtime_.NewId()};
  const ScriptInfo info = {.place = {WallClock::now(), key.name}, .kind = "job", .name = spec.name};
  const auto shared_spec = std::make_shared<ScriptSpec>(std::move(spec));
  held_.Add(key.name_space);
  keeper_.Write(
      key.name_space, tables::kRowBytes + (restart ? tables::SourceBytes(*shared_spec) : 0),
      [=](Connection& db) {
        tables::AddJob(db, key, info, restart ? shared_spec.get() : nullptr);
        return absl::OkStatus();
      },
      [=, this, done = std::move(done)](const absl::Status& stored) {
        held_.Remove(key.name_space);
        if (!stored.ok()) return done(Explain("the job cannot be stored", stored));
        const std::shared_ptr<Job> job = Add(key, {.info = info}, restart);
        const absl::Status started =
            stopping_ ? ShuttingDown() : Start(job, std::move(*shared_spec));
        started.ok() ? done(key.name) : Withdraw(job, started, done);
      });
}

void Jobs::Get(const Key& key, bool with_outcome, Done<Record> done) {
  const std::shared_ptr<Job> job = Find(key);
  if (!job) return ReadFinished(key, with_outcome, std::move(done));
  done(std::make_shared<const JobRecord>(JobRecord{job->Info(), job->record.runs}));
}

void Jobs::Wait(const Key& key, std::stop_token left, Done<Record> done) {
  const std::shared_ptr<Job> job = Find(key);
  if (!job) return ReadFinished(key, true, std::move(done));
  job->waiters.Add(std::move(left), std::move(done));
}

void Jobs::Cancel(const Key& key, const Failure& failure, std::stop_token left, Done<Record> done) {
  const std::shared_ptr<Job> job = Find(key);
  if (!job) return ReadFinished(key, false, std::move(done));
  job->cancellers.Add(std::move(left), std::move(done));
  job->cancelled = true;
  if (job->restart) {
    // Its <close> handlers may take a while, and a crash meanwhile must not bring it back.
    keeper_.Write(
        key.name_space, 0,
        [key](Connection& db) {
          tables::ForgetSource(db, key);
          return absl::OkStatus();
        },
        [job](const absl::Status& stored) { job->restart &= !stored.ok(); });
  }
  job->script ? job->script->Stop(failure) : job->log->Sync();
}

std::shared_ptr<EventLog> Jobs::LogOf(const Key& key) const {
  const std::shared_ptr<Job> job = Find(key);
  return job ? job->log : nullptr;
}

std::optional<ScriptInfo> Jobs::InfoOf(const Key& key) const {
  const std::shared_ptr<Job> job = Find(key);
  return job ? std::optional(job->Info()) : std::nullopt;
}

std::vector<const Place*> Jobs::Places(const std::string& name_space) const {
  std::vector<const Place*> places;
  for (auto job = live_.lower_bound({name_space, ""});
       job != live_.end() && job->first.name_space == name_space; ++job) {
    places.push_back(&job->second->record.info.place);
  }
  return places;
}

void Jobs::Interrupt() {
  stopping_ = true;
  const Failure failure = {ErrorKind::kInterrupted, kShuttingDown};
  for (const auto& [key, job] : live_) {
    if (job->script) job->script->Stop(failure);
  }
}

void Jobs::Sync() {
  for (const auto& [key, job] : live_) job->log->Sync();
}

size_t Jobs::CountUnstored() const {
  return std::ranges::count_if(live_, [](const auto& job) { return job.second->ended; });
}

std::shared_ptr<Jobs::Job> Jobs::Find(const Key& key) const {
  const auto found = live_.find(key);
  return found != live_.end() ? found->second : nullptr;
}

std::shared_ptr<Jobs::Job> Jobs::Add(const Key& key, JobRecord record, bool restart) {
  held_.Add(key.name_space);
  return live_[key] = std::make_shared<Job>(*this, key, std::move(record), restart);
}

void Jobs::Remove(const Key& key) {
  held_.Remove(key.name_space);
  live_.erase(key);
}

absl::Status Jobs::Start(const std::shared_ptr<Job>& job, ScriptSpec spec) {
  spec.id = job->key().name;
  // Jobs are long and may be large. In the main VM one would take its core and slow its collector.
  spec.isolated = true;
  auto script = runtime_.Start(std::move(spec), job);
  if (!script.ok()) return script.status();
  job->script = *std::move(script);
  job->log->AddWriter(job->script);
  return absl::OkStatus();
}

void Jobs::Withdraw(const std::shared_ptr<Job>& job, const absl::Status& why,
                    const Done<std::string>& done) {
  Remove(job->key());
  job->log->End(
      0,
      [key = job->key()](Connection& db) {
        tables::RemoveJob(db, key);
        return absl::OkStatus();
      },
      [](const absl::Status&) {});
  job->log->Sync([why, done] { done(why); });
}

void Jobs::OnFinish(const std::shared_ptr<Job>& job, Outcome outcome) {
  job->script = nullptr;
  std::optional<ErrorKind> kind;
  if (outcome.failure) kind = outcome.failure->kind;
  if (stopping_ && job->restart && !job->cancelled && kind == ErrorKind::kInterrupted) return;

  const auto record = std::make_shared<JobRecord>(JobRecord{job->Info(), job->record.runs});
  record->info.state = StateAfter(kind);
  record->info.usage = outcome.usage;
  record->outcome = std::move(outcome);
  record->ended = WallClock::now();
  job->ended = true;
  const size_t bytes = job->EndingBytes(*record);
  if (bytes <= kSmallEndingBytes ||
      ending_bytes_.Fits(job->key().name_space, most_ending_bytes_, share_, bytes)) {
    return StoreEnding(*job, record);
  }
  GiveUpEnding(*job, record, share_.Refusal(FormatBytes(most_ending_bytes_) + kEndingsText));
}

void Jobs::StoreEnding(Job& job, const Record& record) {
  const size_t bytes = job.EndingBytes(*record);
  ending_bytes_.Remove(job.key().name_space, std::exchange(job.ending_bytes, bytes));
  ending_bytes_.Add(job.key().name_space, bytes);
  const auto too_many = std::make_shared<bool>();
  job.log->End(
      ResultBytes(*record->outcome),
      [key = job.key(), record, limits = limits_, too_many](Connection& db) {
        tables::FinishJob(db, key, *record);
        *too_many = tables::TrimJobs(db, key.name_space, limits);
        return absl::OkStatus();
      },
      [this, key = job.key(), record, too_many](const absl::Status& stored) {
        const std::shared_ptr<Job> job = Find(key);
        refused_bytes_.Remove(key.name_space, std::exchange(job->refused_bytes, 0));
        if (!stored.ok()) return OnEndingRefused(*job, record, stored);
        ending_bytes_.Remove(key.name_space, job->ending_bytes);
        Remove(key);
        job->waiters.WakeAll(record);
        job->cancellers.WakeAll(record);
        SweepAfter(limits_.jobs_time);
        if (*too_many) Trim();
      });
}

void Jobs::OnEndingRefused(Job& job, const Record& record, const absl::Status& why) {
  const size_t bytes = job.EndingBytes(*record);
  if (bytes <= kSmallEndingBytes) {
    return job.cancellers.WakeAll(
        Explain(fmt::format("the job has stopped, but its end cannot be stored yet{}",
                            job.restart ? ", so it may run again if the daemon stops first" : ""),
                why));
  }
  // At a shutdown, a job that can start again gets another chance at its results.
  const bool may_wait = !job.cancelled && (!stopping_ || job.restart);
  const std::string& name_space = job.key().name_space;
  if (may_wait && refused_bytes_.Fits(name_space, kRefusedEndingsBytes, share_, bytes)) {
    job.refused_bytes = bytes;
    refused_bytes_.Add(name_space, bytes);
    return;
  }
  GiveUpEnding(job, record, Abridge(std::string(why.message()), kSmallPartBytes / 4));
}

void Jobs::GiveUpEnding(Job& job, const Record& record, const std::string& cause) {
  LogAbout(job.key().name_space, LogLevel::kWarn,
           fmt::format("job {}: giving up on storing its last {}: {}", FullName(job.key()),
                       FormatBytes(job.EndingBytes(*record)), cause));
  if (job.log->waiting_bytes() > kSmallPartBytes) {
    job.log->DropWaiting("the job's last events could not be stored: " + cause);
  }
  const bool large = ResultBytes(*record->outcome) > kSmallPartBytes;
  StoreEnding(job, large ? Shortened(*record, cause) : record);
}

void Jobs::ReadFinished(const Key& key, bool with_outcome, Done<Record> done) {
  keeper_.Read<Record>(
      key.name_space,
      [key, with_outcome](Connection& db) -> absl::StatusOr<Record> {
        std::optional<JobRecord> job = tables::ReadFinishedJob(db, key, with_outcome);
        if (!job) return absl::NotFoundError(fmt::format("there is no job '{}'", key.name));
        return std::make_shared<const JobRecord>(*std::move(job));
      },
      std::move(done));
}

// One timer is enough, since the job that ended first is always the next to go.
void Jobs::SweepAfter(Duration delay) {
  // Any longer, and the sums of times could overflow.
  constexpr std::chrono::years kAsGoodAsForever(100);
  if (limits_.jobs_time > kAsGoodAsForever || std::exchange(sweep_set_, true)) return;
  keeper_.After(delay, [this] { Sweep(); });
}

void Jobs::Sweep() {
  const WallClock::time_point cutoff = WallClock::now() - limits_.jobs_time;
  const auto oldest = std::make_shared<std::optional<WallClock::time_point>>();
  keeper_.Write(
      0,
      [cutoff, oldest](Connection& db) {
        *oldest = tables::RemoveOldJobs(db, cutoff);
        return absl::OkStatus();
      },
      [this, cutoff, oldest](const absl::Status& status) {
        // Jobs that ended close together go in one commit.
        constexpr Duration kShortestPause = std::chrono::seconds(1);
        sweep_set_ = false;
        if (!status.ok()) return SweepAfter(kRetryDelay);
        if (!*oldest) return;
        const Duration wait = **oldest - cutoff;
        SweepAfter(wait < Duration::zero() ? Duration::zero() : std::max(wait, kShortestPause));
      });
}

// Goes on where one commit could not remove enough. After a failure, the next job to end does.
void Jobs::Trim() {
  if (std::exchange(trimming_, true)) return;
  const auto more = std::make_shared<bool>();
  keeper_.Write(
      0,
      [limits = limits_, more](Connection& db) {
        *more = tables::TrimJobs(db, limits);
        return absl::OkStatus();
      },
      [this, more](const absl::Status& status) {
        trimming_ = false;
        if (status.ok() && *more && !stopping_) Trim();
      });
}

}  // namespace luad::server

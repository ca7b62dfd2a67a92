#include "server/log.h"

#include <fmt/core.h>
#include <google/protobuf/stubs/common.h>
#include <grpc/support/log.h>
#include <grpcpp/version_info.h>
#include <poll.h>
#include <pthread.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <compare>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "common/escape.h"
#include "common/utf8.h"

// Each library had a log of its own before it took to Abseil's.
#define LUAD_GRPC_HAS_OWN_LOG (GRPC_CPP_VERSION_MAJOR == 1 && GRPC_CPP_VERSION_MINOR < 65)
#define LUAD_PROTOBUF_HAS_OWN_LOG (GOOGLE_PROTOBUF_VERSION < 4022000)

#if LUAD_PROTOBUF_HAS_OWN_LOG
#include <google/protobuf/stubs/logging.h>
#else
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#endif

namespace luad::server {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

constexpr size_t kLineBytes = 2 << 10;  // Before escaping.
// What one place in the code may log in a period. Each has its own allowance, so that a flood of
// failed handshakes does not hide a full disk.
constexpr size_t kPlaceBytes = 64 << 10;
// So has each namespace at a place, up to this many in all. Further ones share that of the place.
constexpr size_t kAllowances = 256;
constexpr auto kPeriod = 30s;
// What may wait for standard error. Lines without an allowance may take as much again.
constexpr size_t kQueueBytes = 1 << 20;
// How long the start or the end of the process waits for standard error.
constexpr auto kPatience = 1s;

std::atomic<LogLevel> least_level = LogLevel::kInfo;
std::atomic<LogFormat> line_format = LogFormat::kText;

// In JSON too the text is escaped, so that `jq -r` is as safe as `cat`.
std::string FormatLine(LogLevel level, std::string_view text, std::string_view name_space = {}) {
  const std::string time =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
  const std::string_view name = level == LogLevel::kWarn ? "warning" : LogLevelName(level);
  if (line_format == LogFormat::kText) return fmt::format("{} {} {}\n", time, name, Escape(text));

  rapidjson::StringBuffer line;
  rapidjson::Writer json(line);
  const auto add = [&json](const char* key, std::string_view value) {
    json.Key(key);
    json.String(value.data(), static_cast<rapidjson::SizeType>(value.size()));
  };
  json.StartObject();
  add("time", time);
  add("level", name);
  if (!name_space.empty()) add("namespace", Escape(name_space));
  add("message", Escape(text));
  json.EndObject();
  return fmt::format("{}\n", line.GetString());
}

// If this fails, there is nowhere to say so.
void WriteAll(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(STDERR_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {  // Whoever shares the pipe may have made it non-blocking.
      pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

// Owns the one thread that may block on standard error. It is never destroyed, since that thread
// may never return.
class Writer {
 public:
  struct Place {
    const char* file;
    int line;
    std::string name_space = {};

    auto operator<=>(const Place&) const = default;
  };

  static Writer& Get() {
    static auto* const writer = new Writer();
    return *writer;
  }

  void Add(std::string_view line, Place place, bool limited) {
    const std::lock_guard lock(mutex_);
    if (SteadyClock::now() >= period_end_) EndPeriod();
    if (uses_.size() >= kAllowances && !uses_.contains(place)) place.name_space.clear();
    Use& use = uses_[place];
    if ((limited && use.bytes >= kPlaceBytes) || !Queue(line, limited)) {
      ++use.dropped;
      if (!std::exchange(dropping_, true)) changed_.notify_one();
    } else {
      use.bytes += line.size();
    }
  }

  // Waits until all is written, unless standard error is stuck. Safe in a signal handler.
  void Drain() {
    for (auto waited = 0ms; unwritten_bytes_ > 0 && !stuck_; waited += 1ms) {
      if (waited >= kPatience) stuck_ = true;
      poll(nullptr, 0, 1);
    }
  }

 private:
  struct Use {
    size_t bytes = 0;
    size_t dropped = 0;
  };

  Writer() {
    // The thread inherits the mask, and must not take the signal that stops the daemon.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this] { Serve(); }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);

    (void)std::atexit([] { Get().Finish(); });
    // A failed assertion logs its reason and then aborts.
    (void)std::signal(SIGABRT, [](int) {
      Get().Drain();
      (void)std::signal(SIGABRT, SIG_DFL);
      (void)std::raise(SIGABRT);
    });
  }

  void Finish() {
    Drain();  // Makes room for the counts.
    std::unique_lock lock(mutex_);
    EndPeriod();
    lock.unlock();
    Drain();
  }

  bool Queue(std::string_view line, bool limited) {
    if (unwritten_bytes_ + line.size() > (limited ? 1 : 2) * kQueueBytes) return false;
    unwritten_bytes_ += line.size();
    queue_ += line;
    changed_.notify_one();
    return true;
  }

  void EndPeriod() {
    period_end_ = SteadyClock::now() + kPeriod;
    dropping_ = false;
    for (auto& [place, use] : uses_) {
      use.bytes = 0;
      if (use.dropped == 0) continue;
      const std::string_view path = place.file;
      const std::string note =
          fmt::format("the log had no room for {} lines from {}:{}{}{}", use.dropped,
                      path.substr(path.rfind('/') + 1), place.line,
                      place.name_space.empty() ? "" : " about the namespace ", place.name_space);
      if (Queue(FormatLine(LogLevel::kWarn, note), /*limited=*/true)) use.dropped = 0;
      dropping_ = dropping_ || use.dropped > 0;
    }
    std::erase_if(uses_, [](const auto& use) { return use.second.dropped == 0; });
  }

  [[noreturn]] void Serve() {
    pthread_setname_np(pthread_self(), "luad-log");
    std::unique_lock lock(mutex_);
    while (true) {
      if (!queue_.empty()) {
        const std::string lines = std::exchange(queue_, {});
        lock.unlock();
        WriteAll(lines);
        stuck_ = false;
        unwritten_bytes_ -= lines.size();
        lock.lock();
      } else if (!dropping_) {
        changed_.wait(lock);
      } else if (SteadyClock::now() < period_end_) {
        changed_.wait_until(lock, SteadyClock::time_point(period_end_));
      } else {
        EndPeriod();
      }
    }
  }

  std::atomic<size_t> unwritten_bytes_ = 0;  // Queued, or being written.
  std::atomic<bool> stuck_ = false;          // Drain has given up on the current write.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string queue_;
  std::map<Place, Use> uses_;  // kAllowances, and one for each place in the code.
  SteadyClock::time_point period_end_;
  bool dropping_ = false;  // Some count has yet to be logged.
};

void LogFor(std::string_view library, LogLevel level, std::string_view text, const char* file,
            int line) {
  Log(level, fmt::format("{}: {}", library, text), file, line);
}

// Left alone, the libraries write to standard error from the network's threads, as often as a
// client sends something wrong, and some of their lines quote it.
struct LibraryLogs {
  LibraryLogs() noexcept {
#if LUAD_GRPC_HAS_OWN_LOG
    // gRPC has applied GRPC_VERBOSITY already.
    gpr_set_log_function([](gpr_log_func_args* entry) {
      LogFor("grpc", entry->severity == GPR_LOG_SEVERITY_ERROR ? LogLevel::kError : LogLevel::kInfo,
             entry->message, entry->file, entry->line);
    });
#endif
#if LUAD_PROTOBUF_HAS_OWN_LOG
    namespace protobuf = google::protobuf;
    protobuf::SetLogHandler(
        [](protobuf::LogLevel level, const char* file, int line, const std::string& text) {
          LogFor("protobuf", level >= protobuf::LOGLEVEL_ERROR ? LogLevel::kError : LogLevel::kInfo,
                 text, file, line);
        });
#else
    struct Sink final : absl::LogSink {
      void Send(const absl::LogEntry& entry) override {
        const bool error = entry.log_severity() >= absl::LogSeverity::kError;
        LogFor("grpc", error ? LogLevel::kError : LogLevel::kInfo,
               std::string(entry.text_message()), entry.source_filename().data(),
               entry.source_line());
      }
    };
    absl::InitializeLog();
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
    absl::AddLogSink(new Sink());
#endif
  }
};

const LibraryLogs kLibraryLogs;

}  // namespace

void SetLogFormat(LogFormat format) { line_format = format; }

void SetLogLevel(LogLevel level) { least_level = level; }

void Log(LogLevel level, std::string_view text, const char* file, int line) {
  LogAbout("", level, text, file, line);
}

void LogAbout(std::string_view name_space, LogLevel level, std::string_view text, const char* file,
              int line) {
  if (level < least_level) return;
  const bool main_thread = gettid() == getpid();
  Writer& writer = Writer::Get();
  writer.Add(FormatLine(level, Abridge(text, kLineBytes), name_space),
             {file, line, std::string(name_space)},
             /*limited=*/!main_thread);
  if (main_thread) writer.Drain();
}

void Audit(std::string_view text, const char* file, int line) {
  if (LogLevel::kInfo < least_level) return;
  Writer::Get().Add(FormatLine(LogLevel::kInfo, Abridge(text, kLineBytes)), {file, line},
                    /*limited=*/false);
}

}  // namespace luad::server

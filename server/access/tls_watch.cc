#include "server/access/tls_watch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "server/file.h"
#include "server/log.h"

namespace luad::server {
namespace {

// gRPC tells by the second of its last change that a file was replaced while it read.
constexpr std::chrono::milliseconds kTimeBetweenLooks(1100);

// Changes whenever one of the files does.
std::string StampOf(const std::vector<std::string>& paths) {
  std::string stamp;
  for (const std::string& path : paths) {
    struct stat info = {};
    stat(path.c_str(), &info);
    stamp += fmt::format("{} {} {} {}.{} ", info.st_dev, info.st_ino, info.st_size,
                         info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
  }
  return stamp;
}

}  // namespace

// What is renewed as one: the key with its certificates, or the clients' authorities.
class TlsWatch::Copy {
 public:
  using Reader = absl::StatusOr<std::string> (*)(const TlsFiles&);

  Copy(const char* name, std::vector<std::string> sources, Reader read)
      : name_(name), sources_(std::move(sources)), read_(read) {}

  [[nodiscard]] std::string path() const { return fmt::format("/proc/self/fd/{}", file_->get()); }

  absl::Status Load(const TlsFiles& files) {
    stamp_ = StampOf(sources_);
    const absl::StatusOr<std::string> text = read_(files);
    if (!text.ok()) return text.status();
    File fresh(memfd_create("luad-tls", MFD_CLOEXEC));
    // The old file gives way in one step, under the same path.
    if (!fresh.ok() || write(fresh.get(), text->data(), text->size()) != std::ssize(*text) ||
        (file_ && dup3(fresh.get(), file_->get(), O_CLOEXEC) < 0)) {
      return SystemError(fmt::format("cannot keep a copy of {}", name_));
    }
    if (!file_) file_.emplace(std::move(fresh));
    if (access(path().c_str(), R_OK) != 0) return SystemError("TLS needs to read " + path());
    return absl::OkStatus();
  }

  void Renew(const TlsFiles& files) {
    // A fault may pass by itself, as that of a certificate which is not valid yet.
    if (fault_.ok() && stamp_ == StampOf(sources_)) return;
    const absl::Status before = std::exchange(fault_, Load(files));
    if (fault_.ok()) {
      Log(LogLevel::kInfo, fmt::format("renewed {}", name_));
    } else if (fault_ != before) {
      Log(LogLevel::kError, fmt::format("cannot renew {}, so nothing changes: {}", name_,
                                        std::string(fault_.message())));
    }
  }

 private:
  const char* const name_;
  const std::vector<std::string> sources_;
  const Reader read_;
  std::optional<File> file_;
  std::string stamp_;
  absl::Status fault_;
};

TlsWatch::TlsWatch(TlsFiles files) : files_(std::move(files)) {}

TlsWatch::~TlsWatch() = default;

absl::StatusOr<std::unique_ptr<TlsWatch>> TlsWatch::Start(const TlsFiles& files) {
  std::unique_ptr<TlsWatch> watch(new TlsWatch(files));
  if (!files.enabled()) return watch;
  Copy& identity = watch->parts_.emplace_back(
      "the TLS certificate", std::vector{files.certificate, files.key}, ReadIdentity);
  if (absl::Status loaded = identity.Load(files); !loaded.ok()) return loaded;
  watch->copies_.certificate = watch->copies_.key = identity.path();
  if (!files.client_authorities.empty()) {
    Copy& authorities = watch->parts_.emplace_back(
        "the clients' authorities", std::vector{files.client_authorities}, ReadAuthorities);
    if (absl::Status loaded = authorities.Load(files); !loaded.ok()) return loaded;
    watch->copies_.client_authorities = authorities.path();
  }
  watch->thread_ = std::jthread([&self = *watch](const std::stop_token& stop) { self.Run(stop); });
  return watch;
}

void TlsWatch::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "luad-tls");
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stopped.wait_for(lock, stop, kTimeBetweenLooks, [&] { return stop.stop_requested(); })) {
    for (Copy& part : parts_) part.Renew(files_);
  }
}

}  // namespace luad::server

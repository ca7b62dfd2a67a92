#include "client/history.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace luad::client {
namespace {

constexpr int kMostEntries = 1000;
// The file is written anew for each entry, so a large paste stays out of it.
constexpr size_t kMostSavedEntryBytes = size_t{16} << 10;

}  // namespace

InputHistory::InputHistory(std::filesystem::path file) : file_(std::move(file)), entries_(Load()) {}

absl::Status InputHistory::Add(const std::string& entry) {
  HistEvent event;
  history(entries_.get(), &event, H_ENTER, entry.c_str());
  if (file_.empty() || entry.size() > kMostSavedEntryBytes || Append(entry)) {
    return absl::OkStatus();
  }
  const std::string cause = std::generic_category().message(errno);
  return absl::UnknownError(
      fmt::format("cannot keep history in {}: {}", std::exchange(file_, {}).string(), cause));
}

InputHistory::Entries InputHistory::Load() const {
  Entries entries(history_init(), history_end);
  HistEvent event;
  history(entries.get(), &event, H_SETSIZE, kMostEntries);
  history(entries.get(), &event, H_SETUNIQUE, 1);
  history(entries.get(), &event, H_LOAD, file_.c_str());
  return entries;
}

bool InputHistory::Append(const std::string& entry) const {
  // Read again, to keep what other REPLs have added meanwhile.
  const Entries entries = Load();
  HistEvent event;
  history(entries.get(), &event, H_ENTER, entry.c_str());

  std::error_code ignored;  // mkstemp then fails.
  std::filesystem::create_directories(file_.parent_path(), ignored);
  std::string draft = file_.string() + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return false;
  std::FILE* stream = fdopen(descriptor, "w");
  if (stream != nullptr) {
    const bool saved = history(entries.get(), &event, H_SAVE_FP, stream) >= 0 && !ferror(stream);
    if (std::fclose(stream) == 0 && saved && std::rename(draft.c_str(), file_.c_str()) == 0) {
      return true;
    }
  }
  unlink(draft.c_str());
  return false;
}

}  // namespace luad::client

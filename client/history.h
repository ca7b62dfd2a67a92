// What was entered at the REPL's prompt, in this run and in earlier ones.

#pragma once

#include <histedit.h>

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/status.h"

namespace luad::client {

class InputHistory {
 public:
  // With an empty path, nothing outlasts this object.
  explicit InputHistory(std::filesystem::path file);

  // Adds the entry here and to the file, which only its owner may read. An error is about the file,
  // and comes once.
  absl::Status Add(const std::string& entry);

  [[nodiscard]] History* entries() const { return entries_.get(); }

 private:
  using Entries = std::unique_ptr<History, decltype(&history_end)>;

  [[nodiscard]] Entries Load() const;
  [[nodiscard]] bool Append(const std::string& entry) const;

  std::filesystem::path file_;
  const Entries entries_;
};

}  // namespace luad::client

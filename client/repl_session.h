// One script that runs lines, from the client's side.

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "client/bell.h"
#include "client/client.h"
#include "client/console.h"
#include "client/exit_status.h"
#include "client/interrupt.h"
#include "client/line_editor.h"
#include "client/open_blocks.h"
#include "client/printer.h"

namespace luad::client {

// A thread of its own shows the script's events, so that they appear while luactl waits for input.
// Call one of the Read functions, once.
class ReplSession {
 public:
  ReplSession(const Client& client, Console& console, Printer& printer);

  // With prompts, editing and history. The status is 0 unless the script itself has failed.
  absl::StatusOr<ExitStatus> ReadTerminal(const v1::ReplRequest& start, InputHistory& history);
  // With none of those. The status is that of the first line that failed.
  absl::StatusOr<ExitStatus> ReadPipe(const v1::ReplRequest& start);

 private:
  // These return false if the script has ended.
  bool Start(const v1::ReplRequest& start);
  // Adds a line to the unfinished input, and runs that if it is then complete.
  bool Enter(std::string_view line);
  bool Send();
  bool AwaitReply();

  void Converse(InputHistory& history);
  absl::StatusOr<ExitStatus> Finish();
  void NoteFailedLine(const v1::Error& error);

  // On the listening thread.
  void Listen();
  void Show(const v1::ReplResponse& event);

  const std::unique_ptr<ReplStream> stream_;
  std::optional<InterruptCatcher> interrupts_;
  const Bell replied_;
  const Bell ended_;
  std::string input_;                    // The lines of the current statement.
  std::optional<v1::Error> incomplete_;  // Set if that needs another line.
  OpenBlocks blocks_;
  size_t sent_bytes_ = 0;  // Of `input_`.

  // Guards the terminal and what follows.
  std::mutex mutex_;
  Console& console_;
  Printer& printer_;
  std::optional<LineEditor> editor_;
  std::optional<v1::Error> answered_incomplete_;  // On its way to `incomplete_`.
  ExitStatus first_failed_line_ = ExitStatus::kSuccess;
  std::optional<ExitStatus> finished_;
  absl::Status printing_;

  std::jthread listener_;
};

}  // namespace luad::client

// Shows what the daemon sends, to people or to programs.

#pragma once

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "client/console.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

// Expects values in the packed form. An error is the Console's, or a malformed value.
class Printer {
 public:
  virtual ~Printer() = default;

  absl::Status Event(const v1::RunResponse& event);

  // `type` tells programs what the value is: "result", "emitted".
  virtual absl::Status Value(std::string_view type, std::string_view packed) = 0;
  // A string that shell scripts want bare, such as a token.
  virtual absl::Status Word(std::string_view type, std::string_view text) = 0;
  virtual absl::Status Failure(const v1::Error& error) = 0;

 protected:
  virtual absl::Status Started(std::string_view id) = 0;
  virtual absl::Status Output(std::string_view bytes) = 0;
  virtual absl::Status Log(std::string_view level, std::string_view bytes) = 0;
  virtual absl::Status Progress(double done, double total) = 0;
  // Comes before the results or the failure.
  virtual void Ending() = 0;
  // Comes after them.
  virtual absl::Status Finished(const v1::RunResponse::Finished& finished) = 0;

  // The exact bytes of a text field that has a twin.
  static std::string_view Exact(std::string_view text, std::string_view twin) {
    return twin.empty() ? text : twin;
  }

 private:
  absl::Status Outcome(const v1::RunResponse::Finished& finished);
};

// Output and values on standard output; logs, progress and failures on standard error.
std::unique_ptr<Printer> MakeTextPrinter(Console& console);

// Everything on standard output, as one JSON object a line.
std::unique_ptr<Printer> MakeJsonPrinter(Console& console);

}  // namespace luad::client

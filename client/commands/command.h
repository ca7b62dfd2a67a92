// To add a verb: write a file that defines its Verb, and list it in verbs.h and CMakeLists.txt.

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/command_line.h"
#include "client/console.h"
#include "client/discovery.h"
#include "client/exit_status.h"
#include "client/printer.h"

namespace luad::client {

// What every verb works with.
struct Context {
  const Target& target;
  const Client& client;
  Console& console;
  Printer& printer;
  bool raw;  // What scripts print goes to a terminal as it is.
  // A new connection to the daemon after it has gone away. Null while it is known not to be back.
  std::function<std::unique_ptr<Client>()> reconnect;
};

class Command {
 public:
  virtual ~Command() = default;

  // Binds the verb's flags and operands to this object's members.
  virtual void Declare(CommandLine& line) = 0;

  // Whether one of the verb's own flags stands for -o json.
  [[nodiscard]] virtual bool wants_json() const { return false; }

  // The caller reports an error. An ExitStatus means that all has been said.
  virtual absl::StatusOr<ExitStatus> Execute(const Context& context) = 0;
};

struct Verb {
  std::string_view name;
  std::string_view summary;  // One line.
  std::string_view details;  // The end of its help, with examples.
  std::unique_ptr<Command> (*make)();
  std::span<const Verb> verbs = {};  // Those that may follow it, as in "token create".
};

// For a verb that ends by printing.
inline absl::StatusOr<ExitStatus> Printed(absl::Status printing,
                                          ExitStatus status = ExitStatus::kSuccess) {
  if (!printing.ok()) return printing;
  return status;
}

template <typename Type>
std::unique_ptr<Command> Make() {
  return std::make_unique<Type>();
}

}  // namespace luad::client

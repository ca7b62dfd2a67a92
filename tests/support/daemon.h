// The real luad and luactl, as tests run them.

#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace luad::test {

std::string LuadPath();
std::string LuactlPath();

struct DaemonOptions {
  std::vector<std::string> flags = {};
  std::map<std::string, std::string> env = {};
  // Empty: no --listen flag, so `env` or a config file must give an address.
  std::string listen = "127.0.0.1:0";
};

// A private luad, ready for calls once constructed. Its data folder is the default one under a
// temporary XDG_STATE_HOME.
class Daemon {
 public:
  explicit Daemon(DaemonOptions options = {});
  // Stops the daemon, and fails the test unless it exits cleanly or the test has killed it.
  ~Daemon();
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;

  // The first address that it listens on, as its `addresses` file has it: "tls://ADDR" under TLS.
  [[nodiscard]] const std::string& address() const { return address_; }
  // LUAD_TOKEN if the options set it; empty under --no-auth.
  [[nodiscard]] const std::string& token() const { return token_; }
  // As XDG_STATE_HOME, this makes data_dir() a program's default data folder.
  [[nodiscard]] const std::filesystem::path& state_home() const { return state_home_.path(); }
  [[nodiscard]] std::filesystem::path data_dir() const { return state_home() / "luad"; }
  Process& process() { return *process_; }

  // Sends SIGTERM and waits for the exit.
  ProcessResult Stop();
  // The same with SIGKILL.
  void Kill();
  // Stops the daemon if it still runs, and starts another on the same data folder. With port 0,
  // address() changes.
  void Restart() { Restart(options_); }
  void Restart(DaemonOptions options);

  // Makes every write past `bytes` into a file fail, as on a full disk. SIZE_MAX undoes it. The
  // daemon's log is a file too, so keep `bytes` above its size.
  void LimitFileSize(size_t bytes);

  // Run luactl with LUAD_ADDR, LUAD_TOKEN and XDG_STATE_HOME set for this daemon, except where
  // `options.env` sets them.
  [[nodiscard]] Process StartLuactl(std::vector<std::string> args,
                                    ProcessOptions options = {}) const;
  [[nodiscard]] ProcessResult Luactl(std::vector<std::string> args,
                                     ProcessOptions options = {}) const;

 private:
  void Launch();
  void StopCleanly();

  DaemonOptions options_;
  TempDir state_home_;
  std::unique_ptr<Process> process_;
  std::string address_;
  std::string token_;
};

}  // namespace luad::test

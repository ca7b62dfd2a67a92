#include "tests/support/daemon.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <exception>
#include <system_error>
#include <utility>

namespace luad::test {
namespace {

std::unique_ptr<Process> StartLuad(const DaemonOptions& options,
                                   const std::filesystem::path& state_home) {
  std::vector<std::string> argv = {LuadPath()};
  if (!options.listen.empty()) argv.insert(argv.end(), {"--listen", options.listen});
  argv.insert(argv.end(), options.flags.begin(), options.flags.end());
  ProcessOptions process = {.env = options.env};
  process.env["XDG_STATE_HOME"] = state_home;
  return std::make_unique<Process>(std::move(argv), process);
}

std::string FirstLine(const std::filesystem::path& path) {
  const std::string text = ReadFile(path);
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::string LuadPath() { return LUAD_BIN_DIR "/luad"; }
std::string LuactlPath() { return LUAD_BIN_DIR "/luactl"; }

Daemon::Daemon(DaemonOptions options) : options_(std::move(options)) { Launch(); }

Daemon::~Daemon() {
  try {
    StopCleanly();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

void Daemon::Launch() {
  process_ = StartLuad(options_, state_home());
  process_->WaitForErr("listening on ");
  address_ = FirstLine(data_dir() / "addresses");
  if (const auto given = options_.env.find("LUAD_TOKEN"); given != options_.env.end()) {
    token_ = given->second;
  } else if (std::filesystem::exists(data_dir() / "token")) {
    token_ = FirstLine(data_dir() / "token");
  }
}

void Daemon::StopCleanly() {
  const ProcessResult result = Stop();
  EXPECT_TRUE(result.status == 0 || result.status == 128 + SIGKILL)
      << "luad exited with " << result.status << ":\n"
      << result.err;
}

ProcessResult Daemon::Stop() {
  process_->Signal(SIGTERM);
  return process_->Wait();
}

void Daemon::Kill() {
  process_->Signal(SIGKILL);
  process_->Wait();
}

void Daemon::Restart(DaemonOptions options) {
  StopCleanly();
  options_ = std::move(options);
  Launch();
}

void Daemon::LimitFileSize(size_t bytes) {
  const rlimit limit = {.rlim_cur = bytes, .rlim_max = RLIM_INFINITY};
  if (prlimit(process_->pid(), RLIMIT_FSIZE, &limit, nullptr) != 0) {
    throw std::system_error(errno, std::generic_category(), "prlimit");
  }
}

Process Daemon::StartLuactl(std::vector<std::string> args, ProcessOptions options) const {
  args.insert(args.begin(), LuactlPath());
  options.env.emplace("LUAD_ADDR", address_);
  options.env.emplace("XDG_STATE_HOME", state_home());
  if (!token_.empty()) options.env.emplace("LUAD_TOKEN", token_);
  return Process(std::move(args), options);
}

ProcessResult Daemon::Luactl(std::vector<std::string> args, ProcessOptions options) const {
  return StartLuactl(std::move(args), std::move(options)).Wait();
}

}  // namespace luad::test

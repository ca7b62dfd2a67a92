#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

namespace luad::test {
namespace {

template <typename T>
T Checked(T result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int MemoryFile() { return Checked(memfd_create("luad-test", MFD_CLOEXEC), "memfd_create"); }

void WriteAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(Checked(write(file, bytes.data(), bytes.size()), "write"));
  }
}

std::string Contents(int file) {
  struct stat info = {};
  Checked(fstat(file, &info), "fstat");
  std::string bytes(info.st_size, '\0');
  bytes.resize(Checked(pread(file, bytes.data(), bytes.size(), 0), "pread"));
  return bytes;
}

std::vector<std::string> Environment(const std::map<std::string, std::string>& overrides) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!text.starts_with("LUAD_") && !overrides.contains(text.substr(0, text.find('=')))) {
      entries.push_back(text);
    }
  }
  for (const auto& [name, value] : overrides) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

bool Eventually(const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

Process::Process(std::vector<std::string> argv, const ProcessOptions& options)
    : name_(argv.at(0)), out_(MemoryFile()), err_(MemoryFile()) {
  // Appending keeps the writes of the program's threads from landing on each other.
  Checked(fcntl(out_, F_SETFL, O_APPEND), "fcntl");
  Checked(fcntl(err_, F_SETFL, O_APPEND), "fcntl");

  int input = -1;
  if (options.pipe_input) {
    std::array<int, 2> ends = {};
    Checked(pipe2(ends.data(), O_CLOEXEC), "pipe2");
    input = ends[0];
    in_ = ends[1];
    // Writing to a program that has ended should throw, not end the tests.
    (void)std::signal(SIGPIPE, SIG_IGN);
  } else {
    input = MemoryFile();
    WriteAll(input, options.input);
    Checked(lseek(input, 0, SEEK_SET), "lseek");
  }

  std::vector<std::string> environment = Environment(options.env);
  const std::vector<char*> argv_pointers = Pointers(argv);
  const std::vector<char*> environment_pointers = Pointers(environment);

  pid_ = Checked(fork(), "fork");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // An ignored signal stays ignored across exec, and shells ignore SIGINT in background jobs.
    (void)std::signal(SIGINT, SIG_DFL);
    (void)std::signal(SIGPIPE, SIG_DFL);
    dup2(input, STDIN_FILENO);
    dup2(out_, STDOUT_FILENO);
    dup2(err_, STDERR_FILENO);
    if (options.directory.empty() || chdir(options.directory.c_str()) == 0) {
      execvpe(argv_pointers[0], argv_pointers.data(), environment_pointers.data());
    }
    _exit(127);
  }
  close(input);
}

Process::~Process() {
  if (!status_) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  CloseInput();
  close(out_);
  close(err_);
}

bool Process::Running() {
  int status = 0;
  if (!status_ && Checked(waitpid(pid_, &status, WNOHANG), "waitpid") == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

std::string Process::Out() const { return Contents(out_); }
std::string Process::Err() const { return Contents(err_); }

void Process::Write(std::string_view bytes) const { WriteAll(in_, bytes); }

void Process::CloseInput() {
  if (in_ >= 0) close(std::exchange(in_, -1));
}

void Process::Signal(int signal) {
  if (Running()) Checked(kill(pid_, signal), "kill");
}

ProcessResult Process::Wait() {
  if (!Eventually([this] { return !Running(); })) Fail("did not end");
  return {.status = status_.value_or(-1), .out = Out(), .err = Err()};
}

void Process::WaitForText(int file, std::string_view text) {
  const auto found = [&] { return Contents(file).find(text) != std::string::npos; };
  if (!Eventually([&] { return !Running() || found(); }) || !found()) {
    Fail("did not write '" + std::string(text) + "'");
  }
}

void Process::Fail(std::string_view what) const {
  constexpr size_t kShownBytes = 4096;
  throw std::runtime_error(name_ + " " + std::string(what) +
                           "\nstdout: " + Out().substr(0, kShownBytes) +
                           "\nstderr: " + Err().substr(0, kShownBytes));
}

ProcessResult RunProgram(std::vector<std::string> argv, const ProcessOptions& options) {
  return Process(std::move(argv), options).Wait();
}

}  // namespace luad::test

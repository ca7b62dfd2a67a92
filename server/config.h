#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/http.h"
#include "luad/runtime.h"
#include "server/access/tls_files.h"
#include "server/address.h"
#include "server/limits.h"
#include "server/log.h"
#include "storage/sqlite_store.h"

namespace luad::server {

struct Config {
  // What --help or --version asks to be printed, in place of starting.
  std::string text_to_print;

  std::vector<Address> listen;
  std::filesystem::path data_dir;
  TlsFiles tls;
  bool plaintext = false;
  bool no_auth = false;
  std::optional<std::string> token;  // LUAD_TOKEN.
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
  RuntimeOptions runtime;
  RpcLimits limits;
  LoadLimits load;
  KeepLimits keep;
  storage::StoreLimits store;
  HttpOptions http;
};

// Reads the flags, the environment and the config file, and checks that they agree with each other.
absl::StatusOr<Config> LoadConfig(int argc, const char* const* argv);

}  // namespace luad::server

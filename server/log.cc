#include "server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "absl/strings/escaping.h"

namespace luad::server {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("luad", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

}  // namespace

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void Log(LogLevel level, std::string_view text) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  std::string line;
  for (const char byte : text) {
    const bool control = static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
    line += control ? absl::CHexEscape({&byte, 1}) : std::string(1, byte);
  }
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace luad::server

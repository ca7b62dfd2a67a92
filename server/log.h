// The daemon's own log, on standard error. What gRPC and Protobuf have to say goes there too.

#pragma once

#include <cstdint>
#include <string_view>

#include "luad/script.h"

namespace luad::server {

enum class LogFormat : uint8_t { kText, kJson };

// Until these are called, the format is kText and the level is kInfo.
void SetLogFormat(LogFormat format);
void SetLogLevel(LogLevel level);

// Writes one line, whatever `text` holds: it is escaped, and a long one loses its middle.
//
// Any thread may call it, and none waits for standard error. A place in the code that logs too
// much loses lines, and so do all while nobody reads; the log then says how many. Only the main
// thread, which starts and ends the process, has no allowance and waits a moment for its line.
void Log(LogLevel level, std::string_view text, const char* file = __builtin_FILE(),
         int line = __builtin_LINE());

// As Log, for a line that a namespace causes. Each has an allowance of its own.
void LogAbout(std::string_view name_space, LogLevel level, std::string_view text,
              const char* file = __builtin_FILE(), int line = __builtin_LINE());

// As Log at kInfo, but without an allowance, for the record of who has changed what.
void Audit(std::string_view text, const char* file = __builtin_FILE(), int line = __builtin_LINE());

}  // namespace luad::server

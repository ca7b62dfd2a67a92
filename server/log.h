// The daemon's own log, on standard error. Any thread may write to it.

#pragma once

#include <string_view>

#include "luad/script.h"

namespace luad::server {

// Until this is called, the level is kInfo.
void SetLogLevel(LogLevel level);

// Writes one line. Control characters in `text` are escaped.
void Log(LogLevel level, std::string_view text);

}  // namespace luad::server

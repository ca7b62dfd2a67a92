#include "tests/runaway/catalogue.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "absl/strings/str_split.h"

namespace luad::runaway {
namespace {

using namespace std::chrono_literals;

constexpr Duration kAmple = 100s;
constexpr std::string_view kBegan = "began\n";

std::filesystem::path Folder() { return LUAD_SOURCE_DIR "/tests/runaway"; }

std::string Read(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

// `more` is the driver's other arguments, as Lua.
ScriptSpec Driver(const std::string& family, std::string_view more = "nil") {
  const std::string file = family + ".lua";
  ScriptSpec spec;
  spec.source = fmt::format("return require('driver')('{}', {})", family, more);
  spec.modules = {{"driver", "driver.lua", Read(Folder() / "driver.lua")},
                  {family, file, Read(Folder() / "catalogue" / file)}};
  spec.limits.cpu = spec.limits.timeout = kAmple;
  return spec;
}

ScriptSpec Driver(const Entry& entry, size_t memory_bytes, bool once) {
  ScriptSpec spec =
      Driver(entry.family, fmt::format("[[{}]], {}, {}", entry.name, memory_bytes, once));
  spec.limits.memory_bytes = memory_bytes;
  spec.isolated = entry.isolated;
  return spec;
}

}  // namespace

std::vector<Entry> ListEntries(const Runner& run) {
  std::set<std::string> families;
  for (const auto& file : std::filesystem::directory_iterator(Folder() / "catalogue")) {
    families.insert(file.path().stem());
  }
  std::vector<Entry> entries;
  for (const std::string& family : families) {
    const Ending listing = run(Driver(family));
    if (!listing.kind.empty()) throw std::runtime_error(listing.message);
    for (const auto line : absl::StrSplit(listing.output, '\n', absl::SkipEmpty())) {
      const std::vector<std::string> fields = absl::StrSplit(line, '\t');
      entries.push_back({.family = family,
                         .name = fields.at(0),
                         .kind = fields.at(1),
                         .cause = fields.at(2),
                         .says = fields.at(3),
                         .isolated = !fields.at(4).empty(),
                         .is_step = !fields.at(5).empty()});
    }
  }
  return entries;
}

Ending RunEntry(const Runner& run, const Entry& entry, size_t memory_bytes, Duration time) {
  ScriptSpec spec = Driver(entry, memory_bytes, /*once=*/false);
  if (entry.kind != "cpu" && entry.kind != "timeout") return run(spec);
  Duration& limit = entry.kind == "cpu" ? spec.limits.cpu : spec.limits.timeout;
  for (limit = time;; limit *= 2) {
    Ending ending = run(spec);
    if (ending.output.starts_with(kBegan) || ending.kind != entry.kind) return ending;
  }
}

std::string Mismatch(const Entry& entry, const Ending& ending) {
  const bool began = ending.output.starts_with(kBegan);
  if (began && ending.kind == entry.kind && ending.message.find(entry.says) != std::string::npos) {
    return "";
  }
  return fmt::format("expected {} '{}', got {} '{:.200}'{}", entry.kind, entry.says, ending.kind,
                     ending.message, began ? "" : " while it prepared");
}

Ending InterruptStep(const Runner& run, const Entry& entry) {
  Ending ending = run(Driver(entry, ScriptLimits().memory_bytes, /*once=*/true));
  if (ending.output.starts_with(kBegan)) ending.output.erase(0, kBegan.size());
  return ending;
}

}  // namespace luad::runaway

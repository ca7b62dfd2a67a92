// The runaway scripts of catalogue/, for the tests and the benchmark. driver.lua says what an entry
// is.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "luad/script.h"

namespace luad::runaway {

struct Entry {
  std::string family;
  std::string name;
  std::string kind;
  std::string cause;
  std::string says;
  bool isolated = false;
  bool is_step = false;

  [[nodiscard]] std::string title() const { return family + ": " + name; }
};

struct Ending {
  std::string kind;  // Empty if the script did not fail.
  std::string message;
  std::string output;
};

// Runs a script to its end, in a daemon or in this process.
using Runner = std::function<Ending(const ScriptSpec&)>;

// Throws if a family does not load.
std::vector<Entry> ListEntries(const Runner& run);

// `time` is the limit on CPU or on the clock, for an entry that is to pass one of those. It is
// doubled for as long as the entry's preparations use it up.
Ending RunEntry(const Runner& run, const Entry& entry, size_t memory_bytes, Duration time);

// What is wrong with how an entry ended, or nothing.
std::string Mismatch(const Entry& entry, const Ending& ending);

// Calls an entry's step once under a timeout of a millisecond, and prints what that gives.
Ending InterruptStep(const Runner& run, const Entry& entry);

}  // namespace luad::runaway

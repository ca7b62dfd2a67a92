// Refuses each allocation of every snippet in snippets/.

#include <fmt/core.h>

#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/str_split.h"
#include "tests/allocation/refusals.h"

namespace luad::testing {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> SnippetFiles() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(LUAD_SOURCE_DIR "/tests/allocation/snippets")) {
    names.push_back(entry.path().stem());
  }
  return names;
}

class Bindings : public RefusalTest {
 protected:
  // The lines that `source` prints.
  std::set<std::string> Lines(const std::string& source) {
    const auto run = Start(source);
    EXPECT_EQ(run->kind(), "ok") << run->transcript();
    return absl::StrSplit(run->output(), '\n', absl::SkipEmpty());
  }

  std::set<std::string> SnippetNames(const std::string& file) {
    return Lines(
        fmt::format("for name in pairs((require 'snippets.{}')) do print(name) end", file));
  }
};

TEST_F(Bindings, EachHasASnippet) {
  // `math` is Lua's own, unpatched, and makes only numbers and the names of their types.
  std::set<std::string> bindings = Lines(R"(
    for name, value in pairs(_G) do
      if type(value) == "function" then print(name) end
      if type(value) == "table" and value ~= _G and value ~= math then
        for key, item in pairs(value) do
          if type(item) == "function" then print(name .. "." .. key) end
        end
      end
    end)");
  // No script can list the methods of a handle, but the annotations do.
  for (const auto& entry : fs::directory_iterator(LUAD_SOURCE_DIR "/lua/meta")) {
    for (const auto line : absl::StrSplit(test::ReadFile(entry.path()), '\n')) {
      const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" ("));
      if (words[0] == "function" && words.at(1).find(':') != std::string::npos) {
        bindings.insert(words[1]);
      }
    }
  }
  ASSERT_THAT(bindings, ::testing::IsSupersetOf({"pcall", "store.get", "Channel:send"}));

  for (const std::string& file : SnippetFiles()) {
    for (const std::string& name : SnippetNames(file))
      bindings.erase(name.substr(0, name.find(',')));
  }
  EXPECT_THAT(bindings, ::testing::IsEmpty()) << "add them to tests/allocation/snippets";
}

// Where a snippet runs. The refusals start at the first output.
struct Place {
  const char* name;
  const char* code;
  bool is_repl_line = false;

  friend void PrintTo(const Place& place, std::ostream* out) { *out << place.name; }
};

constexpr Place kPlaces[] = {
    {"InTheMainChunk", "print() return (snippet())"},
    // Its waits park the C stack, the script tries to catch the error, and a handler then
    // allocates.
    {"Guarded", R"(
       local ok, result = pcall(coroutine.wrap(function()
         local _ <close> = setmetatable({}, {__close = function() closed = {} end})
         print()
         return snippet()
       end))
       if not ok then error(result) end
       return result)"},
    // A line is metered and answered as a service's call is. This one has a VM to itself.
    {"InAnIsolatedRepl", "print() return (snippet())", true},
};

class Snippets : public Bindings,
                 public ::testing::WithParamInterface<std::tuple<std::string, Place>> {
 protected:
  std::string RunIn(const Place& place, const std::string& source) {
    ScriptSpec spec;
    spec.modules = {{"slow", "", "task.sleep(0.0001) return {loaded = true}"}};
    const auto run = std::make_shared<testing::Run>();
    ArmAtOutput(run);
    if (!place.is_repl_line) {
      spec.source = source;
      run->script = runtime().Start(std::move(spec), run).value();
      return Ending(*run);
    }
    spec.isolated = true;
    const auto answers = std::make_shared<Answers>();
    return EndWithLine(runtime().StartRepl(std::move(spec), run, answers).value(), source, *answers,
                       *run);
  }
};

TEST_P(Snippets, SurviveEachRefusal) {
  const std::string& file = std::get<0>(GetParam());
  const Place& place = std::get<1>(GetParam());
  int refused = 0;
  for (const std::string& name : SnippetNames(file)) {
    // So that the last line names a snippet that fails, crashes or hangs.
    std::cout << name << '\n' << std::flush;
    const std::string source =
        fmt::format("local snippet = require 'snippets.{}'['{}'] {}", file, name, place.code);
    refused += Sweep("[null]", [&] { return RunIn(place, source); });
    if (HasFailure()) return;
  }
  EXPECT_GT(refused, 0);
  std::cout << refused << " runs met a refusal\n";
}

INSTANTIATE_TEST_SUITE_P(Allocation, Snippets,
                         ::testing::Combine(::testing::ValuesIn(SnippetFiles()),
                                            ::testing::ValuesIn(kPlaces)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + std::get<1>(test.param).name;
                         });

}  // namespace
}  // namespace luad::testing

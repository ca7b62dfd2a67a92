// The boundaries that a script crosses inside the daemon.

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "common/utf8.h"
#include "tests/boundary/boundary.h"

namespace luad::test {
namespace {

using testing::EndsWith;

// `code` is the body of a function that takes `v` across and back.
struct Trip {
  const char* name;
  const char* code;

  friend void PrintTo(const Trip& trip, std::ostream* out) { *out << trip.name; }
};

constexpr Trip kTrips[] = {
    {"Channel", "local c = channel.new(1) c:send(v) return c:recv()"},
    {"NamedChannel", "local c = channel.open('c') c:send(v) return c:recv()"},
    {"ChannelsBetweenVms", R"(
       local there, back = channel.new(), channel.new()
       local _ <close> = thread.spawn(function(a, b) b:send(a:recv()) end, there, back)
       there:send(v)
       return back:recv())"},
    {"Worker", "return thread.spawn('return ...', v):join()"},
    {"Map", "return thread.map('return ...', {v})[1]"},
    {"Fork", R"(
       local c = channel.new(1)
       return thread.fork(function() return c:recv() end,
                          function(out, got) out:send(got == nil and json.null or got) end, c, v))"},
    {"WorkerError", R"(
       local worker = thread.spawn('error(..., 0)', v)
       return (select(2, pcall(worker.join, worker))))"},
    {"Child", "return (select(2, assert(script.eval('return ...', {cpu = 10}, v))))"},
    {"ChildError", R"(
       local _, problem = script.eval('error(...)', {cpu = 10}, v)
       if type(v) ~= "table" then return v end
       return problem.value)"},
    {"Service", "return service.call('s', 'echo', v)"},
    {"ServiceError", R"(
       if type(v) ~= "table" then return v end
       local _, problem = pcall(service.call, "s", "raise", v)
       return type(problem) == "table" and problem or error(problem, 0))"},
    {"Store", "store.set(key, v) return store.get(key)"},
    {"StoreUpdate", R"(
       store.update(key, function() return v end)
       return store.update(key, function(old) return old end))"},
    {"StoreScan", "store.set(key, v) return (select(2, store.scan(key)()))"},
    {"StoreWait", R"(
       local waiter <close> = task.spawn(store.wait, key)
       task.yield()
       store.set(key, v)
       return waiter:join())"},
};

class Inside : public BoundaryTest {
 protected:
  // What `code` gives for each seed. They run at once, so that the store's writes share commits.
  [[nodiscard]] std::string ForEachSeed(const std::string& code) const {
    return Eval(fmt::format(R"(
      local generator, tasks, results = require "generator", {{}}, {{}}
      for seed = 1, {0} do
        tasks[seed] = task.spawn(function(key) {1} end, ("%04d"):format(seed))
      end
      for seed = 1, {0} do results[seed] = tasks[seed]:join() end
      return table.unpack(results, 1, {0}))",
                            kSamples, code));
  }

  void ExpectSamples(const std::string& packed_list) const {
    const std::vector<std::string> results = DescribeEach(packed_list);
    ASSERT_EQ(results.size(), samples.size());
    for (const Sample& sample : samples) {
      ASSERT_EQ(results[sample.seed - 1], Describe(sample.tree)) << "seed " << sample.seed;
    }
  }
};

class InsideTrip : public Inside, public testing::WithParamInterface<Trip> {
 protected:
  InsideTrip() {
    v1::DeployRequest request;
    request.set_name("s");
    request.set_source("return {echo = function(...) return ... end, raise = error}");
    request.set_isolated(true);
    EXPECT_TRUE(Must(client->Deploy(request)).has_service());
  }
};

TEST_P(InsideTrip, GivesEachValueBackOrSaysWhereItCannot) {
  const std::string trip = fmt::format("local function trip(v) {} end ", GetParam().code);
  ExpectSamples(ForEachSeed(trip + "return trip(generator.sample(seed))"));

  const std::string spoiled = ForEachSeed(trip + R"(
    local v, ending = generator.spoiled(seed)
    local _, problem = pcall(trip, v)
    return {problem, ending})");
  const Tree refusals = ReadPacked(spoiled, 2).value();
  for (const Tree& pair : refusals.items) {
    ASSERT_THAT(pair.items.at(0).text, EndsWith(pair.items.at(1).text));
  }

  const std::string deep =
      Eval("local key = 'deep' " + trip + "return pcall(trip, require('generator').nest(129))");
  EXPECT_THAT(DescribePacked(deep), testing::MatchesRegex(R"(\[false, .* 128 .*)"));
}

INSTANTIATE_TEST_SUITE_P(Boundary, InsideTrip, testing::ValuesIn(kTrips),
                         [](const auto& test) { return test.param.name; });

TEST_F(Inside, TheStoreKeepsEachValueAcrossARestart) {
  ExpectSamples(ForEachSeed("local v = generator.sample(seed) store.set(key, v) return v"));
  RestartDaemon();
  ExpectSamples(ForEachSeed("return store.get(key)"));
}

// What JSON makes of a value, or nothing if it must refuse it.
std::optional<Tree> ThroughJson(Tree tree) {
  using enum Tree::Kind;
  if (tree.kind == kFloat && !std::isfinite(tree.number)) return std::nullopt;
  if (!IsUtf8(tree.text)) return std::nullopt;
  std::set<std::string> names;
  for (Tree& key : tree.keys) {
    const std::optional<std::string> name = KeyAsText(key);
    if (!name || !names.insert(*name).second) return std::nullopt;
    key = {.kind = kString, .text = *name};
  }
  for (Tree& item : tree.items) {
    std::optional<Tree> converted = ThroughJson(std::move(item));
    if (!converted) return std::nullopt;
    item = *std::move(converted);
  }
  return tree;
}

TEST_F(Inside, JsonGivesEachValueBackOrSaysWhereItCannot) {
  const std::vector<std::string> results = DescribeEach(ForEachSeed(R"(
    local ok, text = pcall(json.encode, generator.sample(seed))
    if ok then return json.decode(text) end
    return text:find("^json.encode: value.*: ") and "refused" or text)"));
  for (const Sample& sample : samples) {
    const std::optional<Tree> expected = ThroughJson(sample.tree);
    EXPECT_EQ(results.at(sample.seed - 1), expected ? Describe(*expected) : R"("refused")")
        << "seed " << sample.seed;
  }
}

}  // namespace
}  // namespace luad::test

// Runs the fuzz target without a fuzzer. It aborts on a fault.

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "tests/fuzz/decoder_fuzzer.h"

namespace luad::test {
namespace {

void Replay(const std::string& input) {
  // A block of the exact size, so that AddressSanitizer sees a read past the end.
  const std::vector<uint8_t> bytes(input.begin(), input.end());
  LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
}

TEST(FuzzTarget, HasSeedsOfEveryFormAndPassesThem) {
  std::map<Form, int> counts;
  for (const std::string& seed : Seeds()) {
    ++counts[Form{seed.front()}];
    Replay(seed);
  }
  for (const Form form : {Form::kPacked, Form::kPackedList, Form::kJson, Form::kPlain}) {
    EXPECT_GT(counts[form], 50) << static_cast<char>(form);
  }
}

TEST(FuzzTarget, PassesDamagedSeeds) {
  std::mt19937 random(1);
  const std::vector<std::string> seeds = Seeds();
  ASSERT_FALSE(seeds.empty());
  for (std::string input : seeds) {
    for (int round = 0; round < 5; ++round) {
      const size_t at = 1 + random() % (input.size() - 1);
      Replay(input.substr(0, at));
      input[at] = static_cast<char>(random());
      Replay(input);
    }
  }
}

}  // namespace
}  // namespace luad::test

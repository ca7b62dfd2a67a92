#include "server/plain.h"
#include "tests/codec/vm.h"
#include "tests/fuzz/decoder_fuzzer.h"

namespace luad::test {

std::vector<std::string> Seeds() {
  constexpr int kSamples = 200;
  constexpr size_t kMostBytes = 2 * kKiB;
  std::vector<std::string> seeds;
  const auto add = [&seeds](Form form, const std::string& bytes) {
    if (!bytes.empty() && bytes.size() <= kMostBytes) {
      seeds.push_back(static_cast<char>(form) + bytes);
    }
  };

  Vm vm;
  for (int seed = 1; seed <= kSamples; ++seed) {
    vm.Run("sample = generator.sample(" + std::to_string(seed) + ")");
    const std::string packed = vm.Eval("pack(sample)");
    add(Form::kPacked, packed);
    add(Form::kPackedList, vm.Eval("pack_list(sample, nil, 1)"));
    add(Form::kJson,
        vm.Run("local ok, text = pcall(json.encode, sample) return ok and text or ''"));
    if (server::PlainValue plain; server::PackedToPlain(packed, "value", SIZE_MAX, plain).ok()) {
      add(Form::kPlain, plain.SerializeAsString());
    }
  }
  return seeds;
}

}  // namespace luad::test

#include "tests/fuzz/decoder_fuzzer.h"

#include <cstdlib>
#include <iostream>
#include <string_view>

#include "common/utf8.h"
#include "luad/packed.h"
#include "server/plain.h"
#include "tests/codec/tree.h"
#include "tests/codec/vm.h"

namespace luad::test {
namespace {

using server::PlainValue;

// The default depth, and a size that a fuzzer's input can pass.
constexpr ValueLimits kLimits = {.bytes = 6 * kKiB};
// Packing again can widen each float, and JSON's escapes take six bytes for one.
constexpr ValueLimits kRoomy = {};

void Require(bool holds, std::string_view what, std::string_view detail = "") {
  if (holds) return;
  std::cout << "expected " << what << ": " << detail << '\n' << std::flush;
  std::abort();
}

// A refusal goes into a `string` field and a gRPC status, so it must be UTF-8 and short.
void RequireFitMessage(const std::string& message) {
  Require(!message.empty() && message.size() < 2 * kKiB && IsUtf8(message), "a message", message);
}

void RequireRefusal(const absl::Status& status) {
  Require(absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status), "a refusal",
          status.ToString());
  RequireFitMessage(std::string(status.message()));
}

// Calls a function of kChecks. Compiling one for each input would take most of the time.
std::string Call(const char* function, std::string_view input) {
  static constexpr std::string_view kChecks = R"lua(
    function repack(bytes) return pack(unpack(bytes)) end
    function repack_list(bytes) return pack_list(unpack_list(bytes)) end

    -- These two give a refusal's message, or else nothing.
    function decode_json(text)
      local ok, value = pcall(json.decode, text)
      if not ok then return assert(value:match(".* at line %d+, column %d+"), value) end
      local encoded = json.encode(value)
      local again = json.decode(encoded)
      assert(same(again, value) and json.encode(again) == encoded, encoded)
      assert(json.encode(unpack(pack(value))) == encoded, encoded)
      return ""
    end

    function encode_json(bytes)
      local ok, text = pcall(json.encode, unpack(bytes))
      if not ok then return text end
      assert(json.encode(json.decode(text)) == text, text)
      return ""
    end
  )lua";
  static Vm vm(kRoomy);
  static const std::string error = vm.Run(kChecks);
  Require(error.empty(), "the checks to load", error);

  lua_State* L = vm.state();
  lua_settop(L, 0);
  lua_getglobal(L, function);
  lua_pushlstring(L, input.data(), input.size());
  const int status = lua_pcall(L, 1, 1, 0);
  std::string result(lua_tostring(L, -1), lua_rawlen(L, -1));
  Require(status == LUA_OK, function, result);
  return result;
}

std::string Described(std::string_view packed, int depth) {
  const std::optional<Tree> tree = ReadPacked(packed, depth);
  Require(tree.has_value(), "valid packed bytes from an encoder");
  return Describe(*tree);
}

// What came from the plain form is valid, and goes through that form again unchanged.
void CheckPlain(const PlainValue& plain) {
  const absl::StatusOr<std::string> packed = server::PlainToPacked(plain, "value");
  if (!packed.ok()) return RequireRefusal(packed.status());
  absl::Status status = ValidatePacked(*packed, "value", kRoomy);
  PlainValue again;
  status.Update(server::PackedToPlain(*packed, "value", kRoomy.bytes, again));
  const absl::StatusOr<std::string> repacked = server::PlainToPacked(again, "value");
  status.Update(repacked.status());
  Require(status.ok(), "a plain value to go both ways", status.ToString());
  const std::string expected = Described(*packed, kRoomy.depth);
  Require(Described(*repacked, kRoomy.depth) == expected, "the same plain value", expected);
}

void CheckPackedToPlain(std::string_view packed) {
  PlainValue plain;
  const absl::Status status = server::PackedToPlain(packed, "value", kLimits.bytes, plain);
  if (!status.ok()) return RequireRefusal(status);
  PlainValue parsed;
  const std::string wire = plain.SerializeAsString();
  Require(wire.size() <= kLimits.bytes, "the plain form to keep to its room");
  Require(parsed.ParseFromString(wire), "a plain value that Protobuf can read");
  CheckPlain(parsed);
}

void CheckPacked(std::string_view packed, bool list) {
  const int depth = kLimits.depth + (list ? 1 : 0);
  const std::optional<Tree> tree = ReadPacked(packed, depth);
  const bool valid =
      tree && packed.size() <= kLimits.bytes && (!list || tree->kind == Tree::Kind::kArray);
  const absl::Status status = list ? ValidatePackedList(packed, "argument", kLimits)
                                   : ValidatePacked(packed, "value", kLimits);
  Require(status.ok() == valid, "the verdict of the second reader", status.ToString());
  if (!valid) return RequireRefusal(status);

  const std::string expected = Describe(*tree);
  const std::string repacked = Call(list ? "repack_list" : "repack", packed);
  Require(Described(repacked, depth) == expected, "the same value after Lua", expected);
  if (list) return;
  if (const std::string refusal = Call("encode_json", packed); !refusal.empty()) {
    RequireFitMessage(refusal);
  }
  // A named channel hands on a client's own encoding.
  CheckPackedToPlain(packed);
}

void Check(Form form, std::string_view input) {
  if (form == Form::kPacked || form == Form::kPackedList) {
    CheckPacked(input, form == Form::kPackedList);
  } else if (form == Form::kJson) {
    const std::string refusal = Call("decode_json", input);
    refusal.empty() ? Require(IsUtf8(input), "JSON in UTF-8") : RequireFitMessage(refusal);
  } else if (form == Form::kPlain) {
    PlainValue plain;
    if (plain.ParseFromArray(input.data(), static_cast<int>(input.size()))) CheckPlain(plain);
  }
}

}  // namespace
}  // namespace luad::test

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (!input.empty()) luad::test::Check(luad::test::Form{input.front()}, input.substr(1));
  return 0;
}

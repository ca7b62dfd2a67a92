#include "luad/packed.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "runtime/codec/fault.h"
#include "runtime/codec/packed_reader.h"
#include "runtime/codec/text.h"

namespace luad::codec {
namespace {

using enum Token::Type;

// The key that a table would hold for `token`: 1.0 is 1, and str and bin are alike.
std::optional<Key> ToKey(const Token& token) {
  switch (token.type) {
    case kBoolean:
      return token.value != 0;
    case kInteger:
      return token.value;
    case kFloat: {
      const double number = token.number();
      if (std::isnan(number)) return std::nullopt;
      const bool is_integer = number == std::floor(number) && number >= -0x1p63 && number < 0x1p63;
      return is_integer ? Key(static_cast<int64_t>(number)) : Key(number);
    }
    case kText:
    case kBytes:
      return token.string();
    default:
      return std::nullopt;
  }
}

class Validator {
 public:
  Validator(std::string_view packed, const ValueLimits& limits)
      : packed_(packed), limits_(limits), reader_(packed) {}

  bool CheckValue() { return CheckSize() && Value(reader_.Next(), 0) && CheckEnd(); }

  bool CheckList() {
    if (!CheckSize()) return fault_.AboutList();
    const Token list = reader_.Next();
    if (list.type != kArray) {
      if (Scalar(list)) fault_.Fail({"not a MessagePack array"});
      return fault_.AboutList();
    }
    for (int64_t position = 1; position <= list.value; ++position) {
      if (!Value(reader_.Next(), 0)) return fault_.InList(position);
    }
    return CheckEnd() || fault_.AboutList();
  }

  absl::Status Refusal(std::string_view root) {
    return {fault_.is_limit() ? absl::StatusCode::kResourceExhausted
                              : absl::StatusCode::kInvalidArgument,
            std::string(fault_.Message(root))};
  }

 private:
  // A key of a map that is still open. It is read again only if another has the same hash.
  struct SeenKey {
    size_t hash;
    size_t offset;
  };

  bool CheckSize() { return packed_.size() <= limits_.bytes || fault_.FailTooLarge(limits_); }

  bool CheckEnd() {
    return reader_.rest().empty() || fault_.Fail({"extra bytes follow the MessagePack value"});
  }

  bool Value(const Token& token, int depth) {
    if (token.type != kArray && token.type != kMap) return Scalar(token);
    if (depth >= limits_.depth) return fault_.FailTooDeep(limits_);
    return token.type == kArray ? Array(token.value, depth + 1) : Map(token.value, depth + 1);
  }

  bool Scalar(const Token& token) {
    switch (token.type) {
      case kText:
        return ValidUtf8Bytes(token.string()) == token.string().size() ||
               fault_.Fail({"a MessagePack str is not UTF-8; send such bytes as bin"});
      case kChannel:
      case kExtension:
        return fault_.Fail({"a MessagePack extension type cannot be sent"});
      case kHugeInteger:
        return fault_.Fail({"an integer above 2^63 - 1 cannot be sent"});
      case kReserved:
        return fault_.Fail({"the byte 0xc1 is not MessagePack"});
      case kCutShort:
        return fault_.Fail({"the MessagePack is cut short"});
      default:
        return true;
    }
  }

  bool Array(int64_t size, int depth) {
    for (int64_t position = 1; position <= size; ++position) {
      if (!Value(reader_.Next(), depth)) return fault_.Under(position);
    }
    return true;
  }

  bool Map(int64_t size, int depth) {
    const size_t first = keys_.size();
    // Checking on the way as well keeps millions of copies of one short key from piling up.
    int64_t next_check = 1024;
    for (int64_t count = 1; count <= size; ++count) {
      const size_t offset = packed_.size() - reader_.rest().size();
      const Token token = reader_.Next();
      if (!Scalar(token)) return false;
      const std::optional<Key> key = ToKey(token);
      if (!key) {
        const char* kind = token.type == kNull ? "nil" : token.type == kFloat ? "NaN" : "a table";
        return fault_.Fail({kind, " cannot be sent as a key"});
      }
      keys_.push_back({std::hash<Key>()(*key), offset});
      if (!Value(reader_.Next(), depth)) return fault_.Under(*key);
      if (count == next_check || count == size) {
        if (!CheckDistinct(first)) return false;
        next_check *= 8;
      }
    }
    keys_.resize(first);
    return true;
  }

  bool CheckDistinct(size_t first) {
    const auto less = [this](const SeenKey& a, const SeenKey& b) {
      return a.hash != b.hash ? a.hash < b.hash : Reread(a) < Reread(b);
    };
    std::sort(keys_.begin() + first, keys_.end(), less);
    auto* const twin = std::adjacent_find(keys_.begin() + first, keys_.end(), std::not_fn(less));
    return twin == keys_.end() ||
           fault_.Fail({"the key ", DescribeKey(Reread(*twin)).view(), " appears twice"});
  }

  [[nodiscard, gnu::noinline]] Key Reread(const SeenKey& key) const {
    return ToKey(PackedReader(packed_.substr(key.offset)).Next()).value_or(false);
  }

  std::string_view packed_;
  const ValueLimits& limits_;
  PackedReader reader_;
  absl::InlinedVector<SeenKey, 32> keys_;
  Fault fault_;
};

}  // namespace
}  // namespace luad::codec

namespace luad {

absl::Status ValidatePacked(std::string_view packed, std::string_view root,
                            const ValueLimits& limits) {
  codec::Validator validator(packed, limits);
  return validator.CheckValue() ? absl::OkStatus() : validator.Refusal(root);
}

absl::Status ValidatePackedList(std::string_view packed, std::string_view noun,
                                const ValueLimits& limits) {
  codec::Validator validator(packed, limits);
  return validator.CheckList() ? absl::OkStatus() : validator.Refusal(noun);
}

}  // namespace luad

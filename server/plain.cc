#include "server/plain.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <msgpack.hpp>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/utf8.h"

namespace luad::server {
namespace {

// From here on, a double stands for more than one integer.
constexpr int64_t kExactBound = int64_t{1} << 53;

bool IsIdentifier(std::string_view key) {
  return !key.empty() && !absl::ascii_isdigit(key.front()) &&
         std::ranges::all_of(key, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// Where a walk is, as Lua would index it.
class Path {
 public:
  struct Step {
    size_t position = 0;  // In an array, from 1; 0 in a map.
    std::string_view key;
    std::string number_key;  // In place of `key`, if not empty.
  };

  // In a list, the first step is the position after the noun, and is not a level of depth.
  Path(std::string_view root, bool list) : root_(root), list_(list) {}

  // False if that would nest too deeply.
  [[nodiscard]] bool Enter() {
    if (steps_.size() == kPlainDepth + (list_ ? 1 : 0)) return false;
    steps_.emplace_back();
    return true;
  }
  void Leave() { steps_.pop_back(); }
  Step& step() { return steps_.back(); }

  [[nodiscard]] absl::Status Refuse(std::string_view what) const {
    std::string path(root_);
    for (const Step& step : steps_) {
      path += list_ && &step == steps_.data() ? fmt::format(" {}", step.position) : Text(step);
    }
    return absl::InvalidArgumentError(
        fmt::format("{}: the plain form cannot hold {}; use the packed form", path, what));
  }

  [[nodiscard]] absl::Status RefuseDepth() const {
    return Refuse(fmt::format("more than {} levels of nesting", kPlainDepth));
  }

 private:
  static std::string Text(const Step& step) {
    constexpr size_t kShownKeyBytes = 40;
    if (step.position > 0) return fmt::format("[{}]", step.position);
    if (!step.number_key.empty()) return fmt::format("[{}]", step.number_key);
    const std::string key = Abridge(step.key, kShownKeyBytes);
    if (IsIdentifier(key)) return "." + key;
    return fmt::format("[\"{}\"]", absl::Utf8SafeCEscape(key));
  }

  std::string_view root_;
  bool list_;
  absl::InlinedVector<Step, 4> steps_;
};

// JSON has no way to write these, so most clients could not show the reply.
std::string_view NonFiniteName(double number) { return std::isnan(number) ? "NaN" : "infinity"; }

class PackedWriter {
 public:
  explicit PackedWriter(Path path) : path_(std::move(path)) {}

  template <typename Plain>
  absl::StatusOr<std::string> Run(const Plain& plain) && {
    if (absl::Status status = Add(plain); !status.ok()) return status;
    return std::move(bytes_);
  }

  // msgpack::packer's stream.
  void write(const char* data, size_t size) { bytes_.append(data, size); }  // NOLINT(*-naming)

 private:
  absl::Status Add(const PlainValue& value) {
    switch (value.kind_case()) {
      case PlainValue::kNullValue:
        packer_.pack_nil();
        break;
      case PlainValue::kBoolValue:
        packer_.pack(value.bool_value());
        break;
      case PlainValue::kStringValue:
        packer_.pack(value.string_value());
        break;
      case PlainValue::kNumberValue:
        return Add(value.number_value());
      case PlainValue::kListValue:
        return Add(value.list_value().values());
      case PlainValue::kStructValue:
        return Add(value.struct_value());
      case PlainValue::KIND_NOT_SET:
        return path_.Refuse("a Value with no kind set");
    }
    return absl::OkStatus();
  }

  absl::Status Add(double number) {
    if (!std::isfinite(number)) return path_.Refuse(NonFiniteName(number));
    // The client's library may already have rounded it, and nothing here can tell.
    if (std::abs(number) >= kExactBound) return path_.Refuse("a whole number of 2^53 or more");
    if (number == 0 && std::signbit(number)) {
      // The packer would turn it into the integer 0.
      bytes_.append("\xcb\x80\0\0\0\0\0\0\0", 1 + sizeof(double));
    } else if (number == std::trunc(number)) {
      packer_.pack_int64(static_cast<int64_t>(number));
    } else {
      packer_.pack_double(number);
    }
    return absl::OkStatus();
  }

  absl::Status Add(const PlainList& list) {
    if (!path_.Enter()) return path_.RefuseDepth();
    packer_.pack_array(list.size());
    for (const PlainValue& item : list) {
      ++path_.step().position;
      if (absl::Status status = Add(item); !status.ok()) return status;
    }
    path_.Leave();
    return absl::OkStatus();
  }

  absl::Status Add(const google::protobuf::Struct& object) {
    if (!path_.Enter()) return path_.RefuseDepth();
    packer_.pack_map(object.fields_size());
    for (const auto& field : object.fields()) {
      path_.step().key = field.first;
      packer_.pack(field.first);
      if (absl::Status status = Add(field.second); !status.ok()) return status;
    }
    path_.Leave();
    return absl::OkStatus();
  }

  Path path_;
  std::string bytes_;
  msgpack::packer<PackedWriter> packer_{*this};
};

// A visitor for msgpack::parse, which fixes the names of its members.
// NOLINTBEGIN(readability-identifier-naming)
class PlainWriter : public msgpack::null_visitor {
 public:
  PlainWriter(Path path, size_t room_bytes, PlainValue* value, PlainList* list)
      : path_(std::move(path)), room_bytes_(room_bytes), next_(value), root_list_(list) {}

  absl::Status Run(std::string_view packed) && {
    if (!msgpack::parse(packed.data(), packed.size(), *this) && status_.ok()) {
      return absl::InternalError("the runtime gave a malformed value");
    }
    return status_;
  }

  bool visit_nil() {
    if (in_key_) return RefuseKey("a null key");
    next_->set_null_value(google::protobuf::NULL_VALUE);
    return Spend(4);
  }

  bool visit_boolean(bool value) {
    if (in_key_) return RefuseKey("a boolean key");
    next_->set_bool_value(value);
    return Spend(4);
  }

  bool visit_positive_integer(uint64_t value) { return Integer(value, value < kExactBound); }
  bool visit_negative_integer(int64_t value) { return Integer(value, value > -kExactBound); }
  bool visit_float32(float value) { return visit_float64(value); }

  bool visit_float64(double value) {
    if (!std::isfinite(value)) {
      return in_key_ ? RefuseKey("an infinite key") : Refuse(NonFiniteName(value));
    }
    return in_key_ ? NumberKey(fmt::format("{}", value)) : Number(value);
  }

  bool visit_str(const char* data, uint32_t size) {
    const std::string_view text(data, size);
    if (!IsUtf8(text)) {
      return in_key_ ? RefuseKey("a key that is not UTF-8") : Refuse("a string that is not UTF-8");
    }
    if (in_key_) {
      path_.step() = {.key = text, .number_key = {}};
      return Key(text);
    }
    if (!Spend(size + 2 * HeaderBytes(size))) return false;
    next_->set_string_value(data, size);
    return true;
  }

  bool visit_bin(const char* data, uint32_t size) { return visit_str(data, size); }
  bool visit_ext(const char* /*data*/, uint32_t /*size*/) { return Refuse("this type"); }

  bool start_array(uint32_t /*size*/) {
    if (!Enter()) return false;
    open_.push_back({.list = next_ ? next_->mutable_list_value()->mutable_values() : root_list_});
    return true;
  }

  bool start_array_item() {
    ++path_.step().position;
    next_ = open_.back().list->Add();
    return true;
  }

  bool start_map(uint32_t /*size*/) {
    if (!Enter()) return false;
    open_.push_back({.object = next_->mutable_struct_value()});
    return true;
  }

  bool start_map_key() {
    in_key_ = true;
    return true;
  }

  bool end_array() { return Leave(); }
  bool end_map() { return Leave(); }

 private:
  struct Container {
    PlainList* list = nullptr;
    google::protobuf::Struct* object = nullptr;
  };

  // A field's tag and length, at most.
  static constexpr size_t kLongHeaderBytes = 6;
  static size_t HeaderBytes(size_t size) { return size < 100 ? 2 : kLongHeaderBytes; }

  template <typename Int>
  bool Integer(Int value, bool exact) {
    if (in_key_) return NumberKey(fmt::format("{}", value));
    if (!exact) return Refuse(fmt::format("the integer {} (2^53 or more)", value));
    return Number(static_cast<double>(value));
  }

  bool Number(double value) {
    next_->set_number_value(value);
    return Spend(3 + sizeof value);
  }

  bool NumberKey(std::string text) {
    path_.step().number_key = std::move(text);
    return Key(path_.step().number_key);
  }

  bool Key(std::string_view key) {
    if (!Spend(key.size() + HeaderBytes(key.size()) + kLongHeaderBytes)) return false;
    next_ = &(*open_.back().object->mutable_fields())[std::string(key)];
    in_key_ = false;
    return next_->kind_case() == PlainValue::KIND_NOT_SET ||
           RefuseKey(fmt::format("both the number {0} and the string \"{0}\" as keys", key));
  }

  bool Enter() {
    if (in_key_) return RefuseKey("a table as a key");
    if (!Spend(2 * kLongHeaderBytes)) return false;
    if (!path_.Enter()) status_ = path_.RefuseDepth();
    return status_.ok();
  }

  bool Leave() {
    path_.Leave();
    open_.pop_back();
    return true;
  }

  bool Spend(size_t bytes) {
    if (bytes > room_bytes_) return Refuse("this much within the limit on one message");
    room_bytes_ -= bytes;
    return true;
  }

  bool Refuse(std::string_view what) {
    status_ = path_.Refuse(what);
    return false;
  }

  // Blames the map.
  bool RefuseKey(std::string_view what) {
    path_.Leave();
    return Refuse(what);
  }

  Path path_;
  size_t room_bytes_;
  PlainValue* next_;  // Where the next value goes. Null before the array that is `root_list_`.
  PlainList* root_list_;
  absl::InlinedVector<Container, 4> open_;
  bool in_key_ = false;
  absl::Status status_;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

absl::StatusOr<std::string> PlainToPacked(const PlainValue& value, std::string_view root) {
  return PackedWriter(Path(root, false)).Run(value);
}

absl::StatusOr<std::string> PlainToPacked(const PlainList& list, std::string_view noun) {
  return PackedWriter(Path(noun, true)).Run(list);
}

absl::Status PackedToPlain(std::string_view packed, std::string_view root, size_t room_bytes,
                           PlainValue& value) {
  absl::Status status = PlainWriter(Path(root, false), room_bytes, &value, nullptr).Run(packed);
  if (!status.ok()) value.Clear();
  return status;
}

absl::Status PackedToPlain(std::string_view packed, std::string_view noun, size_t room_bytes,
                           PlainList& list) {
  absl::Status status = PlainWriter(Path(noun, true), room_bytes, nullptr, &list).Run(packed);
  if (!status.ok()) list.Clear();
  return status;
}

}  // namespace luad::server

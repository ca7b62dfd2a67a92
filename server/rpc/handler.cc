#include "server/rpc/handler.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>

#include <optional>

#include "common/utf8.h"

namespace luad::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Reads past a field's value and returns its bytes, which are empty for a varint.
std::optional<std::string_view> ReadField(CodedInputStream& input, std::string_view message,
                                          uint32_t wire_type) {
  uint64_t varint = 0;
  int size = wire_type == kFixed64 ? 8 : wire_type == kFixed32 ? 4 : 0;
  if (wire_type == kVarint && !input.ReadVarint64(&varint)) return std::nullopt;
  if (wire_type == kDelimited && !input.ReadVarintSizeAsInt(&size)) return std::nullopt;
  const int start = input.CurrentPosition();
  if (!input.Skip(size)) return std::nullopt;
  return message.substr(start, size);
}

// Protobuf only says that parsing failed. This finds the two causes that a client can hit while
// using a Protobuf library, and names the field, down to the first google.protobuf.Value.
std::optional<std::string> FindFault(std::string_view message, const Descriptor& type,
                                     const std::string& path, int depth) {
  if (depth > CodedInputStream::GetDefaultRecursionLimit()) {
    return fmt::format("field `{}` is nested too deeply; use the packed form", path);
  }
  const bool in_value = type.file()->package() == "google.protobuf";
  CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                         static_cast<int>(message.size()));
  while (const uint32_t tag = input.ReadTag()) {
    const uint32_t wire_type = tag % 8;
    const std::optional<std::string_view> bytes = ReadField(input, message, wire_type);
    if (!bytes) break;
    const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag / 8));
    if (field == nullptr || wire_type != kDelimited) continue;

    const std::string inner =
        in_value ? path : path + (path.empty() ? "" : ".") + std::string(field->name());
    if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
      if (auto fault = FindFault(*bytes, *field->message_type(), inner, depth + 1)) return fault;
    } else if (field->type() == FieldDescriptor::TYPE_STRING && !IsUtf8(*bytes)) {
      const std::string twin = std::string(field->name()) + "_bytes";
      std::string fault = fmt::format("field `{}` is not valid UTF-8", inner);
      if (type.FindFieldByName(twin) != nullptr) fault += fmt::format("; use `{}`", twin);
      if (in_value) fault += "; use the packed form";
      return fault;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::Status ParseRequest(std::string_view bytes, google::protobuf::Message& request) {
  if (request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  const Descriptor& type = *request.GetDescriptor();
  return absl::InvalidArgumentError(
      FindFault(bytes, type, "", 0)
          .value_or(fmt::format("the request is not a valid {}", std::string(type.full_name()))));
}

}  // namespace luad::server

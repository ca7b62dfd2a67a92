#include "server/rpc/parsed_size.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <string>

namespace luad::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// A pointer in a list that grows by doubling, or an arena's note to destroy the object.
constexpr size_t kSlotBytes = 2 * sizeof(void*);
constexpr size_t kStringBytes = sizeof(std::string) + kSlotBytes;
// Protobuf keeps a field that it does not know, or that has the wrong wire type, in a list.
constexpr size_t kUnknownBytes = kStringBytes + kSlotBytes;

}  // namespace

const ParsedSize::Shape& ParsedSize::ShapeOf(const Descriptor& type) {
  const auto [place, is_new] = shapes_.try_emplace(&type);
  Shape& shape = place->second;
  if (!is_new) return shape;
  auto* factory = google::protobuf::MessageFactory::generated_factory();
  shape.bytes =
      kSlotBytes + (type.options().map_entry() ? 0 : factory->GetPrototype(&type)->SpaceUsedLong());
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& described = *type.field(i);
    Field field = {.bytes =
                       described.cpp_type() == FieldDescriptor::CPPTYPE_STRING ? kStringBytes : 0};
    if (const Descriptor* inner = described.message_type()) {
      field.message = &ShapeOf(*inner);
      field.bytes = field.message->bytes;
    }
    field.wire_type = WireFormatLite::WireTypeForFieldType(
        static_cast<WireFormatLite::FieldType>(described.type()));
    const size_t number = described.number();
    shape.fields.resize(std::max(shape.fields.size(), number + 1));
    shape.fields[number] = field;
  }
  return shape;
}

bool ParsedSize::AddFields(CodedInputStream& input, const Shape& shape, size_t& bytes) {
  while (const uint32_t tag = input.ReadTag()) {
    const size_t number = WireFormatLite::GetTagFieldNumber(tag);
    const int wire_type = WireFormatLite::GetTagWireType(tag);
    const bool known = number < shape.fields.size() && shape.fields[number].wire_type == wire_type;
    bytes += known ? shape.fields[number].bytes : kUnknownBytes;
    if (known && shape.fields[number].message != nullptr) {
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size)) return false;
      const auto [outer, depth_left] = input.IncrementRecursionDepthAndPushLimit(size);
      if (depth_left < 0 || !AddFields(input, *shape.fields[number].message, bytes)) return false;
      input.DecrementRecursionDepthAndPopLimit(outer);
      continue;
    }
    const int start = input.CurrentPosition();
    const bool skipped = WireFormatLite::SkipField(&input, tag);
    // A group may hold a field in every two bytes.
    if (wire_type == WireFormatLite::WIRETYPE_START_GROUP) {
      bytes += (input.CurrentPosition() - start) / 2 * kUnknownBytes;
    }
    if (!skipped) return false;
  }
  return true;
}

size_t ParsedSize::Of(std::string_view message) const {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                         static_cast<int>(message.size()));
  size_t bytes = message.size();
  AddFields(input, *root_, bytes);
  return bytes;
}

}  // namespace luad::server

#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

namespace luad::server {

// Estimates the memory that a message would take once parsed, which can be a hundred times its size
// on the wire. Any thread may use it.
class ParsedSize {
 public:
  explicit ParsedSize(const google::protobuf::Descriptor& type) : root_(&ShapeOf(type)) {}
  ParsedSize(ParsedSize&&) = default;

  // Never less than the size of `message`. It counts up to the first fault, as far as Protobuf
  // gets.
  [[nodiscard]] size_t Of(std::string_view message) const;

 private:
  struct Shape;

  // What each occurrence takes beside its bytes.
  struct Field {
    size_t bytes = 0;
    int wire_type = -1;
    const Shape* message = nullptr;
  };

  struct Shape {
    size_t bytes = 0;
    std::vector<Field> fields;  // By number.
  };

  const Shape& ShapeOf(const google::protobuf::Descriptor& type);
  static bool AddFields(google::protobuf::io::CodedInputStream& input, const Shape& shape,
                        size_t& bytes);

  std::map<const google::protobuf::Descriptor*, Shape> shapes_;
  const Shape* root_;
};

}  // namespace luad::server

#include "server/handlers/form.h"

namespace luad::server {

bool Form::SurelyFits(std::string_view packed_value) const {
  if (packed_) return true;
  if (packed_value.size() > kInlineBytes) return false;
  Scratch<v1::Emitted> trial;
  return !WriteEmitted({std::string(packed_value)}, *trial);
}

std::optional<Failure> Form::WriteEmitted(Emitted emitted, v1::Emitted& message) const {
  std::optional<Failure> failure;
  if (!packed_) {
    failure = AsFailure(PackedToPlain(emitted.packed_value, "emitted value", room_bytes_,
                                      *message.mutable_value()));
    if (!failure) return std::nullopt;
    message.clear_value();
  }
  message.set_packed_value(std::move(emitted.packed_value));
  return failure;
}

std::optional<Failure> Form::AsFailure(const absl::Status& conversion) {
  if (conversion.ok()) return std::nullopt;
  return Failure{ErrorKind::kValue, std::string(conversion.message())};
}

void Form::WriteOutput(Output output, v1::RunResponse::Output& message) const {
  if (packed_) return message.set_text_bytes(std::move(output.bytes));
  WriteText(std::move(output.bytes), *message.mutable_text(), *message.mutable_text_bytes());
}

}  // namespace luad::server

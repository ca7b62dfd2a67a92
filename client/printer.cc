#include "client/printer.h"

#include <fmt/core.h>

#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "client/text.h"
#include "client/value_format.h"

namespace luad::client {
namespace {

class TextPrinter final : public Printer {
 public:
  explicit TextPrinter(Console& console) : console_(console) {}

  absl::Status Value(std::string_view /*type*/, std::string_view packed) override {
    absl::StatusOr<FormattedValue> value = FormatValue(packed);
    return value.ok() ? console_.WriteLine(std::move(value->text)) : value.status();
  }

  absl::Status Word(std::string_view /*type*/, std::string_view text) override {
    return console_.WriteLine(std::string(text));
  }

  absl::Status Failure(const v1::Error& error) override {
    console_.Report(Printable(fmt::format("error ({}): {}", error.kind(),
                                          Exact(error.message(), error.message_bytes()))));
    if (!error.packed_value().empty()) {
      const absl::StatusOr<FormattedValue> value = FormatValue(error.packed_value());
      if (!value.ok()) return value.status();
      console_.Report("  value: " + value->text);
    }
    std::string_view frames = error.traceback();
    if (frames.ends_with('\n')) frames.remove_suffix(1);
    if (!frames.empty()) console_.Report("  traceback:\n    " + Printable(frames, "    "));
    return absl::OkStatus();
  }

 protected:
  absl::Status Started(std::string_view /*id*/) override { return absl::OkStatus(); }
  absl::Status Output(std::string_view bytes) override { return console_.Write(bytes); }

  absl::Status Log(std::string_view level, std::string_view bytes) override {
    console_.Report(Printable(fmt::format("[{}] {}", level, bytes)));
    return absl::OkStatus();
  }

  absl::Status Progress(double done, double total) override {
    console_.ShowProgress(done, total);
    return absl::OkStatus();
  }

  void Ending() override { console_.EndProgress(); }

  absl::Status Finished(const v1::RunResponse::Finished& /*finished*/) override {
    return absl::OkStatus();
  }

 private:
  Console& console_;
};

// One line of JSON Lines, built field by field.
class Record {
 public:
  explicit Record(std::string_view type) : text_(fmt::format(R"({{"type":"{}")", type)) {}

  // For what fmt writes as JSON: finite numbers, booleans, and strings that hold JSON.
  template <typename Json>
  Record& Field(std::string_view name, const Json& value) {
    text_ += fmt::format(R"(,"{}":{})", name, value);
    return *this;
  }

  // Bytes that are not UTF-8 get an exact twin.
  Record& Text(std::string_view name, std::string_view bytes) {
    Field(name, "");
    if (AppendJsonString(bytes, text_)) return *this;
    return Text(fmt::format("{}_base64", name), absl::Base64Escape({bytes.data(), bytes.size()}));
  }

  Record& Value(const FormattedValue& value) {
    return value.is_json ? Field("value", value.text) : Text("lua", value.text);
  }

  absl::Status WriteTo(Console& console) {
    text_ += '}';
    return console.WriteLine(std::move(text_));
  }

 private:
  std::string text_;
};

double Seconds(const google::protobuf::Duration& duration) {
  return (static_cast<double>(duration.seconds()) * 1e9 + duration.nanos()) / 1e9;
}

class JsonPrinter final : public Printer {
 public:
  explicit JsonPrinter(Console& console) : console_(console) {}

  absl::Status Value(std::string_view type, std::string_view packed) override {
    const absl::StatusOr<FormattedValue> value = FormatValue(packed);
    return value.ok() ? Record(type).Value(*value).WriteTo(console_) : value.status();
  }

  absl::Status Word(std::string_view type, std::string_view text) override {
    return Record(type).Text("value", text).WriteTo(console_);
  }

  absl::Status Failure(const v1::Error& error) override {
    Record record("error");
    record.Text("kind", error.kind())
        .Text("message", Exact(error.message(), error.message_bytes()))
        .Text("traceback", error.traceback());
    if (!error.packed_value().empty()) {
      const absl::StatusOr<FormattedValue> value = FormatValue(error.packed_value());
      if (!value.ok()) return value.status();
      record.Value(*value);
    }
    return record.WriteTo(console_);
  }

 protected:
  absl::Status Started(std::string_view id) override {
    return Record("started").Text("id", id).WriteTo(console_);
  }

  absl::Status Output(std::string_view bytes) override {
    return Record("output").Text("text", bytes).WriteTo(console_);
  }

  absl::Status Log(std::string_view level, std::string_view bytes) override {
    return Record("log").Text("level", level).Text("text", bytes).WriteTo(console_);
  }

  absl::Status Progress(double done, double total) override {
    return Record("progress").Field("done", done).Field("total", total).WriteTo(console_);
  }

  void Ending() override {}

  absl::Status Finished(const v1::RunResponse::Finished& finished) override {
    return Record("finished")
        .Field("ok", !finished.has_error())
        .Field("cpu_seconds", Seconds(finished.usage().cpu()))
        .Field("elapsed_seconds", Seconds(finished.usage().elapsed()))
        .Field("peak_memory_bytes", finished.usage().peak_memory())
        .WriteTo(console_);
  }

 private:
  Console& console_;
};

}  // namespace

absl::Status Printer::Event(const v1::RunResponse& event) {
  switch (event.event_case()) {
    case v1::RunResponse::kStarted:
      return Started(event.started().id());
    case v1::RunResponse::kOutput:
      return Output(Exact(event.output().text(), event.output().text_bytes()));
    case v1::RunResponse::kLog:
      return Log(event.log().level(), Exact(event.log().text(), event.log().text_bytes()));
    case v1::RunResponse::kEmitted:
      return Value("emitted", event.emitted().packed_value());
    case v1::RunResponse::kProgress:
      return Progress(event.progress().done(), event.progress().total());
    case v1::RunResponse::kFinished:
      Ending();
      if (auto status = Outcome(event.finished()); !status.ok()) return status;
      return Finished(event.finished());
    case v1::RunResponse::EVENT_NOT_SET:  // Something that a newer daemon sends.
      break;
  }
  return absl::OkStatus();
}

absl::Status Printer::Outcome(const v1::RunResponse::Finished& finished) {
  if (finished.has_error()) return Failure(finished.error());
  const auto results = SplitList(finished.packed_results());
  if (!results.ok()) return results.status();
  for (const std::string_view result : *results) {
    if (auto status = Value("result", result); !status.ok()) return status;
  }
  return absl::OkStatus();
}

std::unique_ptr<Printer> MakeTextPrinter(Console& console) {
  return std::make_unique<TextPrinter>(console);
}

std::unique_ptr<Printer> MakeJsonPrinter(Console& console) {
  return std::make_unique<JsonPrinter>(console);
}

}  // namespace luad::client

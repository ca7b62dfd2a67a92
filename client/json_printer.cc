#include <fmt/core.h>

#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "client/messages.h"
#include "client/printer.h"
#include "client/text.h"
#include "client/value_format.h"

namespace luad::client {
namespace {

// A JSON object, built field by field.
class Record {
 public:
  Record() = default;
  explicit Record(std::string_view type) { Text("type", type); }

  // For what fmt writes as JSON: finite numbers, booleans, and strings that hold JSON.
  template <typename Json>
  Record& Field(std::string_view name, const Json& value) {
    fields_ += fmt::format(R"({}"{}":{})", fields_.empty() ? "" : ",", name, value);
    return *this;
  }

  // Bytes that are not UTF-8 get an exact twin.
  Record& Text(std::string_view name, std::string_view bytes) {
    Field(name, "");
    if (AppendJsonString(bytes, fields_)) return *this;
    return Text(fmt::format("{}_base64", name), absl::Base64Escape({bytes.data(), bytes.size()}));
  }

  Record& Value(const FormattedValue& value) {
    return value.is_json ? Field("value", value.text) : Text("lua", value.text);
  }

  Record& Seconds(std::string_view name, const google::protobuf::Duration& duration) {
    return Field(name, absl::FDivDuration(FromProto(duration), absl::Seconds(1)));
  }

  Record& Usage(const v1::Usage& usage) {
    return Seconds("cpu_seconds", usage.cpu())
        .Seconds("elapsed_seconds", usage.elapsed())
        .Field("peak_memory_bytes", usage.peak_memory());
  }

  Record& Error(const v1::Error& error) {
    return Text("kind", error.kind())
        .Text("message", Exact(error.message(), error.message_bytes()))
        .Text("traceback", error.traceback());
  }

  template <typename Items, typename ToJson>
  Record& List(std::string_view name, const Items& items, ToJson to_json) {
    std::string list;
    for (const auto& item : items) list.append(list.empty() ? "" : ",").append(to_json(item));
    return Field(name, fmt::format("[{}]", list));
  }

  [[nodiscard]] std::string Json() const { return fmt::format("{{{}}}", fields_); }

 private:
  std::string fields_;
};

std::string Quoted(std::string_view text) {
  std::string json;
  AppendJsonString(text, json);
  return json;
}

Record ScriptRecord(const v1::ScriptInfo& script) {
  Record record("script");
  record.Text("id", script.id())
      .Text("kind", script.kind())
      .Text("name", script.name())
      .Text("state", script.state())
      .Text("started", ExactTime(script.started()))
      .Usage(script.usage())
      .Field("memory_bytes", script.memory())
      .Field("workers", script.workers());
  if (script.has_progress()) {
    record.Field("done", script.progress().done()).Field("total", script.progress().total());
  }
  if (script.version() > 0) record.Field("version", script.version());
  return record;
}

Record AddDraining(Record record, const v1::Draining& old) {
  record.Text("id", old.id())
      .Field("version", old.version())
      .Field("calls_in_flight", old.calls_in_flight());
  return record;
}

Record ServiceRecord(const v1::Service& service) {
  Record record("service");
  record.Text("name", service.name())
      .Field("version", service.version())
      .Text("state", service.state())
      .Text("id", service.id())
      .List("functions", service.functions(), Quoted)
      .Text("deployed", ExactTime(service.deployed()))
      .Field("workers", service.workers())
      .Field("calls", service.calls())
      .Field("failed_calls", service.failed_calls())
      .Field("calls_in_flight", service.calls_in_flight())
      .Field("restarts", service.restarts());
  if (!service.draining().empty()) {
    record.List("draining", service.draining(),
                [](const v1::Draining& old) { return AddDraining(Record(), old).Json(); });
  }
  if (service.has_last_error()) {
    record.Field("last_error", Record().Error(service.last_error()).Json());
  }
  return record;
}

Record TokenRecord(const v1::Token& token) {
  Record record("token");
  record.Text("id", token.id())
      .Text("namespace", token.namespace_())
      .Text("role", token.role())
      .Text("label", token.label())
      .Text("created", ExactTime(token.created()));
  if (!token.created_by().empty()) record.Text("created_by", token.created_by());
  if (token.has_expires()) record.Text("expires", ExactTime(token.expires()));
  const v1::Limits& ceilings = token.ceilings();
  if (ceilings.has_cpu()) record.Seconds("max_cpu_seconds", ceilings.cpu());
  if (ceilings.memory() > 0) record.Field("max_memory_bytes", ceilings.memory());
  if (ceilings.has_timeout()) record.Seconds("max_timeout_seconds", ceilings.timeout());
  return record;
}

std::string TaskJson(const v1::InspectResponse::Task& task) {
  Record record;
  record.Text("name", task.name()).Text("state", task.state());
  if (task.has_waited()) record.Seconds("waited_seconds", task.waited());
  return record.Json();
}

absl::StatusOr<Record> ErrorRecord(const v1::Error& error) {
  Record record("error");
  record.Error(error);
  if (error.packed_value().empty()) return record;
  const absl::StatusOr<FormattedValue> value = FormatValue(error.packed_value());
  if (!value.ok()) return value.status();
  return std::move(record.Value(*value));
}

absl::StatusOr<Record> AnswerRecord(const LineAnswer& answer) {
  if (answer.failure) return ErrorRecord(answer.failure->error);
  const absl::StatusOr<FormattedValue> results = FormatValue(answer.packed_results);
  if (!results.ok()) return results.status();
  return std::move(Record("results").Value(*results));
}

Record LoadRecord(const LoadReport& report) {
  Record record("bench");
  record.Field("calls", report.calls())
      .Field("failed_calls", report.failed_calls())
      .Field("unanswered_calls", report.unanswered)
      .Field("in_flight", report.in_flight)
      .Field("elapsed_seconds", report.elapsed.count())
      .Field("calls_per_second", report.calls_per_second());
  if (report.calls() > 0) {
    Record latency;
    for (const auto& [name, thousandths] : kPercentiles) {
      latency.Field(name,
                    std::chrono::duration<double>(report.latencies.Quantile(thousandths)).count());
    }
    record.Field("latency_seconds", latency.Json());
  }
  record.List("errors", report.errors, [](const auto& entry) {
    const auto& [kind, errors] = entry;
    return Record()
        .Text("kind", kind)
        .Field("count", errors.count)
        .Text("message", errors.first_message)
        .Json();
  });
  return record;
}

class JsonPrinter final : public Printer {
 public:
  explicit JsonPrinter(Console& console) : console_(console) {}

  absl::Status Value(std::string_view type, std::string_view packed) override {
    const absl::StatusOr<FormattedValue> value = FormatValue(packed);
    return value.ok() ? Write(Record(type).Value(*value)) : value.status();
  }

  absl::Status Word(std::string_view type, std::string_view text) override {
    return Write(Record(type).Text("value", text));
  }

  absl::Status Failure(const v1::Error& error) override {
    absl::StatusOr<Record> record = ErrorRecord(error);
    return record.ok() ? Write(*record) : record.status();
  }

  absl::Status Scripts(std::span<const v1::ScriptInfo> scripts) override {
    return WriteEach(scripts, ScriptRecord);
  }

  absl::Status Services(std::span<const v1::Service> services) override {
    return WriteEach(services, ServiceRecord);
  }

  absl::Status Tasks(const v1::InspectResponse& inspection) override {
    absl::Status status = Scripts({&inspection.info(), 1});
    status.Update(WriteEach(inspection.groups(), [](const v1::InspectResponse::Group& group) {
      return Record("stack")
          .Field("count", group.count())
          .Text("traceback", group.traceback())
          .List("tasks", group.tasks(), TaskJson);
    }));
    if (inspection.omitted_tasks() > 0) status.Update(Dropped(inspection.omitted_tasks(), "task"));
    status.Update(WriteEach(inspection.draining(), [](const v1::Draining& old) {
      return AddDraining(Record("draining"), old);
    }));
    return status;
  }

  absl::Status Undeployed(std::string_view name) override {
    return Write(Record("undeployed").Text("name", name));
  }

  absl::Status Cancelled(std::string_view id, std::string_view state) override {
    return Write(Record("ended").Text("id", id).Text("state", state));
  }

  absl::Status TokenCreated(const v1::CreateTokenResponse& response) override {
    return Write(TokenRecord(response.token()).Text("value", response.secret()));
  }

  absl::Status Tokens(std::span<const v1::Token> tokens) override {
    return WriteEach(tokens, TokenRecord);
  }

  absl::Status Revoked(std::string_view id) override {
    return Write(Record("revoked").Text("id", id));
  }

  absl::Status Answers(std::span<const LineAnswer> answers) override {
    std::string lines;
    for (const LineAnswer& answer : answers) {
      absl::StatusOr<Record> record = AnswerRecord(answer);
      if (!record.ok()) return record.status();
      lines.append(record->Field("line", answer.line).Json()).push_back('\n');
    }
    return console_.Write(lines);
  }

  absl::Status Measured(const LoadReport& report) override {
    return console_.WriteLine(LoadRecord(report).Json());
  }

 protected:
  absl::Status Started(std::string_view id) override {
    return Write(Record("started").Text("id", id));
  }

  absl::Status Output(std::string_view bytes) override {
    return Write(Record("output").Text("text", bytes));
  }

  absl::Status Log(std::string_view level, std::string_view bytes) override {
    return Write(Record("log").Text("level", level).Text("text", bytes));
  }

  absl::Status Progress(double done, double total) override {
    return Write(Record("progress").Field("done", done).Field("total", total));
  }

  absl::Status Dropped(uint64_t count, std::string_view unit) override {
    return Write(Record("dropped").Field(fmt::format("{}s", unit), count));
  }

  absl::Status Deployed(const v1::Service& service) override { return Services({&service, 1}); }

  absl::Status Finished(const v1::RunResponse::Finished& finished) override {
    return Write(Record("finished").Field("ok", !finished.has_error()).Usage(finished.usage()));
  }

  absl::Status Answered(const v1::ReplResponse::Answer& answer) override {
    return Write(
        Record("answer").Field("ok", !answer.has_error()).Field("incomplete", answer.incomplete()));
  }

 private:
  absl::Status Write(Record& record) {
    if (const v1::WatchResponse* event = watched()) {
      record.Field("number", event->number()).Text("time", ExactTime(event->time()));
    }
    return console_.WriteLine(record.Json());
  }

  template <typename Items, typename ToRecord>
  absl::Status WriteEach(const Items& items, ToRecord to_record) {
    std::string lines;
    for (const auto& item : items) lines.append(to_record(item).Json()).append("\n");
    return console_.Write(lines);
  }

  Console& console_;
};

}  // namespace

std::unique_ptr<Printer> MakeJsonPrinter(Console& console) {
  return std::make_unique<JsonPrinter>(console);
}

}  // namespace luad::client

#include <fmt/core.h>

#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "client/listing.h"
#include "client/messages.h"
#include "client/printer.h"
#include "client/text.h"
#include "client/units.h"
#include "client/value_format.h"

namespace luad::client {
namespace {

class TextPrinter final : public Printer {
 public:
  explicit TextPrinter(Console& console) : console_(console) {}

  void ShowTimes() override { show_times_ = true; }

  void MarkOutput() override {
    console_.SetOutputStyle(OutputStyle::kText);
    if (console_.out_is_terminal()) output_mark_ = "[out] ";
  }

  absl::Status Value(std::string_view /*type*/, std::string_view packed) override {
    absl::StatusOr<FormattedValue> value = FormatValue(packed);
    return value.ok() ? console_.WriteLine(Stamp() + std::move(value->text)) : value.status();
  }

  absl::Status Word(std::string_view /*type*/, std::string_view text) override {
    return console_.WriteLine(Escape(text));
  }

  absl::Status Failure(const v1::Error& error) override { return ReportFailure(Stamp(), error); }

  absl::Status Scripts(std::span<const v1::ScriptInfo> scripts) override {
    return console_.Write(ListScripts(scripts, absl::Now()));
  }

  absl::Status Services(std::span<const v1::Service> services) override {
    return console_.Write(ListServices(services, absl::Now()));
  }

  absl::Status Tasks(const v1::InspectResponse& inspection) override {
    return console_.Write(DescribeTasks(inspection, absl::Now(), absl::LocalTimeZone()));
  }

  absl::Status Undeployed(std::string_view name) override {
    return console_.WriteLine("undeployed " + Escape(name));
  }

  absl::Status Cancelled(std::string_view id, std::string_view state) override {
    return console_.WriteLine(Escape(state == "cancelled"
                                         ? fmt::format("cancelled {}", id)
                                         : fmt::format("{} had already ended: {}", id, state)));
  }

  absl::Status TokenCreated(const v1::CreateTokenResponse& response) override {
    absl::Status status = Word("token", response.secret());
    if (status.ok()) console_.Report(DescribeNewToken(response.token()));
    return status;
  }

  absl::Status Tokens(std::span<const v1::Token> tokens) override {
    return console_.Write(ListTokens(tokens, absl::Now()));
  }

  absl::Status Revoked(std::string_view id) override {
    return console_.WriteLine("revoked " + Escape(id));
  }

  absl::Status Answers(std::span<const LineAnswer> answers) override {
    std::string lines;
    for (const LineAnswer& answer : answers) {
      if (answer.failure) {
        absl::Status status = console_.Write(std::exchange(lines, {}) + "null\n");
        if (status.ok())
          status = ReportFailure(fmt::format("line {}: ", answer.line), answer.failure->error);
        if (!status.ok()) return status;
        continue;
      }
      const absl::StatusOr<FormattedValue> results = FormatValue(answer.packed_results);
      if (!results.ok()) return results.status();
      lines.append(results->text).push_back('\n');
    }
    return console_.Write(lines);
  }

  absl::Status Measured(const LoadReport& report) override {
    return console_.Write(DescribeLoad(report));
  }

 protected:
  absl::Status Output(std::string_view bytes) override {
    const std::string stamp = Stamp() + output_mark_;
    if (stamp.empty()) return console_.WriteOutput(bytes);
    std::string stamped;
    bool line_start = !console_.mid_line();
    for (const char byte : bytes) {
      if (std::exchange(line_start, byte == '\n')) stamped += stamp;
      stamped += byte;
    }
    return console_.WriteOutput(stamped);
  }

  absl::Status Log(std::string_view level, std::string_view bytes) override {
    console_.Report(Printable(fmt::format("{}[{}] {}", Stamp(), level, bytes)));
    return absl::OkStatus();
  }

  absl::Status Progress(double done, double total) override {
    console_.ShowProgress(done, total);
    return absl::OkStatus();
  }

  absl::Status Dropped(uint64_t count, std::string_view unit) override {
    console_.Notice(fmt::format("cut here: the daemon did not keep {}", Counted(count, unit)));
    return absl::OkStatus();
  }

  absl::Status Deployed(const v1::Service& service) override {
    return console_.WriteLine(DescribeDeploy(service));
  }

  void Ending() override { console_.EndProgress(); }

 private:
  absl::Status ReportFailure(std::string_view prefix, const v1::Error& error) {
    console_.Report(Printable(fmt::format("{}error ({}): {}", prefix, error.kind(),
                                          Exact(error.message(), error.message_bytes()))));
    if (!error.packed_value().empty()) {
      const absl::StatusOr<FormattedValue> value = FormatValue(error.packed_value());
      if (!value.ok()) return value.status();
      console_.Report("  value: " + value->text);
    }
    if (!error.traceback().empty()) console_.Report(DescribeStack("traceback", error.traceback()));
    return absl::OkStatus();
  }

  [[nodiscard]] std::string Stamp() const {
    return show_times_ && watched() != nullptr ? ExactTime(watched()->time()) + ' ' : "";
  }

  Console& console_;
  bool show_times_ = false;
  std::string output_mark_;
};

}  // namespace

std::unique_ptr<Printer> MakeTextPrinter(Console& console) {
  return std::make_unique<TextPrinter>(console);
}

}  // namespace luad::client

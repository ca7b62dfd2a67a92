#include "client/load_report.h"

#include <fmt/core.h>

#include "client/table.h"
#include "client/units.h"

namespace luad::client {

uint64_t LoadReport::failed_calls() const {
  uint64_t count = 0;
  for (const auto& [kind, of_kind] : errors) count += of_kind.count;
  return count;
}

double LoadReport::calls_per_second() const {
  return elapsed.count() > 0 ? static_cast<double>(calls()) / elapsed.count() : 0;
}

std::string DescribeLoad(const LoadReport& report) {
  const double rate = report.calls_per_second();
  std::string text = fmt::format("calls    {} in {:.3f}s, {} in flight\n", report.calls(),
                                 report.elapsed.count(), report.in_flight);
  text += fmt::format("rate     {:.{}f} calls/s\n", rate, rate < 100 ? 1 : 0);
  if (report.calls() > 0) {
    text += "latency";
    for (const auto& [name, thousandths] : kPercentiles) {
      const std::chrono::duration<double, std::milli> time = report.latencies.Quantile(thousandths);
      text += fmt::format("  {} {:.3f}ms", name, time.count());
    }
    text += '\n';
  }
  text += fmt::format("errors   {}\n", report.failed_calls());
  if (report.unanswered > 0) {
    text += fmt::format("left     {} unanswered\n", Counted(report.unanswered, "call"));
  }
  if (report.errors.empty()) return text;

  Table table({{"KIND"}, {"CALLS", /*right_aligned=*/true}, {"FIRST MESSAGE"}});
  for (const auto& [kind, errors] : report.errors) {
    table.AddRow({kind, std::to_string(errors.count), errors.first_message});
  }
  return text + '\n' + table.Render();
}

}  // namespace luad::client

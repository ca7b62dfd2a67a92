#include "client/listing.h"

#include <fmt/core.h>

#include "absl/strings/str_join.h"
#include "client/messages.h"
#include "client/table.h"
#include "client/text.h"
#include "client/units.h"

namespace luad::client {
namespace {

Table::Column Number(std::string_view heading) { return {heading, /*right_aligned=*/true}; }

Table::Column Optional(Table::Column column) {
  column.optional = true;
  return column;
}

std::string UnlessZero(uint64_t number) { return number == 0 ? "" : std::to_string(number); }

std::string ProgressOf(const v1::ScriptInfo& script) {
  if (!script.has_progress()) return {};
  const double done = script.progress().done();
  const double total = script.progress().total();
  return total > 0 ? fmt::format("{}%", Percent(done, total)) : fmt::format("{:.12g}", done);
}

std::string LastErrorOf(const v1::Service& service) {
  if (!service.has_last_error()) return {};
  const v1::Error& error = service.last_error();
  return fmt::format("{}: {}", error.kind(), Exact(error.message(), error.message_bytes()));
}

std::string DrainingOf(const v1::Service& service) {
  return absl::StrJoin(service.draining(), ", ", [](std::string* text, const v1::Draining& old) {
    *text += fmt::format("{} ({})", old.id(), Counted(old.calls_in_flight(), "call"));
  });
}

std::string DescribeTask(const v1::InspectResponse::Task& task, absl::Time now,
                         absl::TimeZone zone) {
  std::string text = Escape(fmt::format("{} {}", task.name(), task.state()));
  if (!task.has_waited()) return text;
  const absl::Duration waited = FromProto(task.waited());
  const char* format = waited < absl::Hours(12) ? "%H:%M:%S" : "%Y-%m-%d %H:%M:%S";
  return fmt::format("{}, since {} ({})", text, absl::FormatTime(format, now - waited, zone),
                     HumanDuration(waited));
}

}  // namespace

std::string ListScripts(std::span<const v1::ScriptInfo> scripts, absl::Time now) {
  Table table({{"ID"},
               {"KIND"},
               {"STATE"},
               Number("AGE"),
               Number("CPU"),
               Number("MEMORY"),
               Optional(Number("WORKERS")),
               Optional(Number("PROGRESS")),
               Optional(Number("VERSION")),
               {"NAME"}});
  for (const v1::ScriptInfo& script : scripts) {
    table.AddRow({script.id(), script.kind(), script.state(),
                  HumanDuration(now - FromProto(script.started())),
                  HumanDuration(FromProto(script.usage().cpu())),
                  script.memory() == 0 ? "" : HumanSize(script.memory()),
                  UnlessZero(script.workers()), ProgressOf(script), UnlessZero(script.version()),
                  script.name()});
  }
  return table.Render();
}

std::string ListServices(std::span<const v1::Service> services, absl::Time now) {
  Table table({{"NAME"},
               Number("VERSION"),
               {"STATE"},
               Number("AGE"),
               Optional(Number("WORKERS")),
               Number("CALLS"),
               Number("FAILED"),
               Number("ACTIVE"),
               Optional(Number("RESTARTS")),
               Optional({"DRAINING"}),
               {"FUNCTIONS"},
               Optional({"LAST ERROR"})});
  for (const v1::Service& service : services) {
    table.AddRow({service.name(), std::to_string(service.version()), service.state(),
                  HumanDuration(now - FromProto(service.deployed())), UnlessZero(service.workers()),
                  std::to_string(service.calls()), std::to_string(service.failed_calls()),
                  std::to_string(service.calls_in_flight()), UnlessZero(service.restarts()),
                  DrainingOf(service), absl::StrJoin(service.functions(), ","),
                  LastErrorOf(service)});
  }
  return table.Render();
}

std::string ListTokens(std::span<const v1::Token> tokens, absl::Time now) {
  Table table({{"ID"},
               {"NAMESPACE"},
               {"ROLE"},
               Number("AGE"),
               Optional(Number("EXPIRES")),
               Optional(Number("CPU")),
               Optional(Number("MEMORY")),
               Optional(Number("TIMEOUT")),
               Optional({"CREATED BY"}),
               {"LABEL"}});
  for (const v1::Token& token : tokens) {
    const v1::Limits& most = token.ceilings();
    table.AddRow({token.id(), token.namespace_(), token.role(),
                  HumanDuration(now - FromProto(token.created())),
                  token.has_expires() ? HumanDuration(FromProto(token.expires()) - now) : "",
                  most.has_cpu() ? HumanDuration(FromProto(most.cpu())) : "",
                  most.memory() > 0 ? HumanSize(most.memory()) : "",
                  most.has_timeout() ? HumanDuration(FromProto(most.timeout())) : "",
                  token.created_by(), token.label()});
  }
  return table.Render();
}

std::string DescribeNewToken(const v1::Token& token) {
  std::string text = fmt::format("created token {} with the role {} in the namespace {}",
                                 token.id(), token.role(), token.namespace_());
  if (token.has_expires()) text += ", until " + ExactTime(token.expires());
  return Escape(text);
}

std::string DescribeDeploy(const v1::Service& service) {
  std::string text = fmt::format("deployed {} version {}", service.name(), service.version());
  if (service.workers() > 0) text += " on " + Counted(service.workers(), "worker");
  text += service.functions().empty() ? ", with no functions"
                                      : ": " + absl::StrJoin(service.functions(), ", ");
  return Escape(text);
}

std::string DescribeTasks(const v1::InspectResponse& inspection, absl::Time now,
                          absl::TimeZone zone) {
  std::string text = ListScripts({&inspection.info(), 1}, now);
  for (const v1::InspectResponse::Group& group : inspection.groups()) {
    text += fmt::format("\n{}:\n", Counted(group.count(), "task"));
    for (const v1::InspectResponse::Task& task : group.tasks()) {
      text += fmt::format("  {}\n", DescribeTask(task, now, zone));
    }
    if (const uint64_t listed = group.tasks().size(); group.count() > listed) {
      text += fmt::format("  and {} more\n", group.count() - listed);
    }
    if (!group.traceback().empty()) text += DescribeStack("stack", group.traceback()) + '\n';
  }
  if (inspection.omitted_tasks() > 0) {
    text += fmt::format("\nNot shown: {} with other stacks.\n",
                        Counted(inspection.omitted_tasks(), "task"));
  } else if (inspection.groups().empty()) {
    text += "\nNo tasks.\n";
  }
  if (!inspection.draining().empty()) text += '\n';
  for (const v1::Draining& old : inspection.draining()) {
    text += fmt::format("Version {} is draining, with {}: luactl inspect {}\n", old.version(),
                        Counted(old.calls_in_flight(), "call"), Escape(old.id()));
  }
  return text;
}

std::string DescribeStack(std::string_view heading, std::string_view traceback) {
  if (traceback.ends_with('\n')) traceback.remove_suffix(1);
  return fmt::format("  {}:\n    {}", heading, Printable(traceback, "    "));
}

}  // namespace luad::client

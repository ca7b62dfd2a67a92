// Deploy, Undeploy and ListServices.

#include <climits>
#include <variant>

#include "common/utf8.h"
#include "server/handlers/asking.h"
#include "server/services/services.h"

namespace luad::server {
namespace {

void WriteService(ServiceInfo info, v1::Service& message) {
  message.set_name(std::move(info.name));
  message.set_version(info.version);
  message.set_state(std::string(info.state));
  message.set_id(std::move(info.id));
  for (const std::string& function : info.functions) message.add_functions(ToUtf8(function));
  WriteTime(info.deployed, *message.mutable_deployed());
  message.set_workers(info.workers);
  message.set_calls(info.counts.answered);
  message.set_failed_calls(info.counts.failed);
  message.set_calls_in_flight(info.counts.in_flight);
  message.set_restarts(info.restarts);
  WriteDraining(info.draining, *message.mutable_draining());
  if (info.last_error) {
    WriteError(*std::move(info.last_error), false, kInlineBytes, *message.mutable_last_error());
  }
}

class DeployHandler final : public HandlerOf<v1::DeployRequest, ChangingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::DeployRequest& request) override {
    const RpcLimits& limits = host().limits;
    const Form form(WantsPacked(request), limits);
    const ScriptLimits defaults = {.cpu = limits.default_call_cpu,
                                   .memory_bytes = limits.defaults.memory_bytes,
                                   .timeout = limits.default_load_timeout};
    absl::StatusOr<ScriptSpec> script =
        ReadScript(request, defaults, limits.ceilings, call().identity());
    if (!script.ok()) return script.status();
    ServiceSpec spec = {request.name(), *std::move(script),
                        static_cast<int>(std::min<uint32_t>(request.workers(), INT_MAX))};
    // For what the version writes as it loads.
    if (absl::Status room = call().Reserve(limits.output_bytes); !room.ok()) return room;
    Ask<Services::Deployed>(
        [&services = host().services, spec = std::move(spec), left = left()](auto done) mutable {
          services.Deploy(std::move(spec), left, std::move(done));
        },
        [this, form](Services::Deployed deployed) {
          Scratch<v1::DeployResponse> reply;
          WriteTranscript(deployed.transcript, *reply);
          if (deployed.failure) form.WriteFailure(*std::move(deployed.failure), *reply);
          if (deployed.service) {
            WriteService(*std::move(deployed.service), *reply->mutable_service());
          }
          call().Reply(*reply);
        });
    return absl::OkStatus();
  }
};

class UndeployHandler final : public HandlerOf<v1::UndeployRequest, ChangingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::UndeployRequest& request) override {
    Ask<std::monostate>([&services = host().services, key = KeyOf(request.name())](
                            auto done) { services.Undeploy(key, std::move(done)); },
                        [this](std::monostate) { call().Reply(v1::UndeployResponse()); });
    return absl::OkStatus();
  }
};

class ListServicesHandler final : public HandlerOf<v1::ListServicesRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::ListServicesRequest& request) override {
    Ask<Services::Page>([&services = host().services, after = KeyOf(request.page_token()),
                         count = PageSize(request.page_size())](
                            const auto& done) { done(services.List(after, count)); },
                        [this](Services::Page page) {
                          Scratch<v1::ListServicesResponse> reply;
                          if (page.more) reply->set_next_page_token(page.services.back().name);
                          for (ServiceInfo& info : page.services) {
                            WriteService(std::move(info), *reply->add_services());
                          }
                          call().Reply(*reply);
                        });
    return absl::OkStatus();
  }
};

}  // namespace

Route DeployRoute(const Host* host) {
  return MakeRoute<DeployHandler>("luad.v1.Luad.Deploy", Role::kRun, host);
}

Route UndeployRoute(const Host* host) {
  return MakeRoute<UndeployHandler>("luad.v1.Luad.Undeploy", Role::kRun, host);
}

Route ListServicesRoute(const Host* host) {
  return MakeRoute<ListServicesHandler>("luad.v1.Luad.ListServices", Role::kRun, host);
}

}  // namespace luad::server

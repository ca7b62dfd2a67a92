// List, Cancel and Inspect: for scripts of every kind.

#include "server/directory.h"

#include <fmt/core.h>

#include <charconv>

#include "common/utf8.h"
#include "server/handlers/asking.h"

namespace luad::server {
namespace {

// A page's token is the place of its last script, so no start or end of another can shift a page.
std::string TokenOf(const Place& place) {
  return fmt::format("{}-{}", place.started.time_since_epoch().count(), place.id);
}

absl::StatusOr<Place> ReadToken(const std::string& token) {
  if (token.empty()) return Place{WallClock::time_point::max(), ""};
  WallClock::rep ticks = 0;
  const auto [rest, error] = std::from_chars(token.data(), token.data() + token.size(), ticks);
  if (error != std::errc() || *rest != '-') {
    return absl::InvalidArgumentError("`page_token` is not the `next_page_token` of a List");
  }
  return Place{WallClock::time_point(WallClock::duration(ticks)), rest + 1};
}

void WriteGroup(const Inspection::Group& group, v1::InspectResponse::Group& message) {
  message.set_traceback(ToUtf8(group.traceback));
  message.set_count(group.count);
  for (const Inspection::Task& task : group.tasks) {
    v1::InspectResponse::Task& shown = *message.add_tasks();
    shown.set_name(ToUtf8(task.name));
    shown.set_state(ToUtf8(task.state));
    if (task.waited) WriteDuration(*task.waited, *shown.mutable_waited());
  }
}

class ListHandler final : public HandlerOf<v1::ListRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::ListRequest& request) override {
    absl::StatusOr<Place> place = ReadToken(request.page_token());
    if (!place.ok()) return place.status();
    Ask<Directory::Page>(
        [&directory = host().directory, name_space = call().identity().name_space,
         place = *std::move(place), count = PageSize(request.page_size()), all = request.all()](
            auto done) { directory.List(name_space, place, count, all, std::move(done)); },
        [this](const Directory::Page& page) {
          Scratch<v1::ListResponse> reply;
          for (const ScriptInfo& info : page.scripts) WriteInfo(info, *reply->add_scripts());
          if (page.more) reply->set_next_page_token(TokenOf(page.scripts.back().place));
          call().Reply(*reply);
        });
    return absl::OkStatus();
  }
};

class CancelHandler final : public HandlerOf<v1::CancelRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::CancelRequest& request) override {
    Ask<std::string_view>([&directory = host().directory, key = KeyOf(request.id()), left = left()](
                              auto done) { directory.Cancel(key, left, std::move(done)); },
                          [this](std::string_view state) {
                            v1::CancelResponse reply;
                            reply.set_state(std::string(state));
                            call().Reply(reply);
                          });
    return absl::OkStatus();
  }
};

class InspectHandler final : public HandlerOf<v1::InspectRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::InspectRequest& request) override {
    Ask<Directory::Inspected>([&directory = host().directory, key = KeyOf(request.id())](
                                  auto done) { directory.Inspect(key, std::move(done)); },
                              [this](const Directory::Inspected& script) {
                                Scratch<v1::InspectResponse> reply;
                                WriteInfo(script.info, *reply->mutable_info());
                                for (const auto& group : script.tasks.groups)
                                  WriteGroup(group, *reply->add_groups());
                                reply->set_omitted_tasks(script.tasks.omitted_tasks);
                                WriteDraining(script.draining, *reply->mutable_draining());
                                call().Reply(*reply);
                              });
    return absl::OkStatus();
  }
};

}  // namespace

Route ListRoute(const Host* host) {
  return MakeRoute<ListHandler>("luad.v1.Luad.List", Role::kRun, host);
}

Route CancelRoute(const Host* host) {
  return MakeRoute<CancelHandler>("luad.v1.Luad.Cancel", Role::kRun, host);
}

Route InspectRoute(const Host* host) {
  return MakeRoute<InspectHandler>("luad.v1.Luad.Inspect", Role::kRun, host);
}

}  // namespace luad::server

#include "runtime/vm/census.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "runtime/vm/errand.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

constexpr size_t kMostGroups = 1000;
constexpr size_t kMostListedTasks = 10;
constexpr std::string_view kRuns = "runs";

bool Runs(const Inspection::Task& task) { return task.state.starts_with(kRuns); }

bool IsListedBefore(const Inspection::Task& a, const Inspection::Task& b) {
  return std::tuple(Runs(a), a.waited.value_or(kForever)) >
         std::tuple(Runs(b), b.waited.value_or(kForever));
}

bool GoesBefore(const Inspection::Group& a, const Inspection::Group& b) {
  const auto rank = [](const Inspection::Group& group) {
    return std::tuple(!Runs(group.tasks.front()), -static_cast<int64_t>(group.count),
                      std::string_view(group.traceback));
  };
  return rank(a) < rank(b);
}

}  // namespace

// Walks one instance's tasks. It watches the one that is next, to move on if that ends meanwhile.
class Census::Visitor final : private TaskWatcher {
 public:
  Visitor(std::shared_ptr<Census> census, std::string parent)
      : census_(std::move(census)), parent_(std::move(parent)) {}

  static void Post(Instance& instance, std::unique_ptr<Visitor> visitor) {
    instance.Post([visitor = std::move(visitor)](Instance& same) mutable {
      if (visitor->Advance(same)) Post(same, std::move(visitor));
    });
  }

 private:
  // True if there is more to do.
  bool Advance(Instance& instance) {
    if (last_id_ == 0 && !instance.live_.empty()) {
      last_id_ = instance.live_.back().id();
      next_ = &instance.live_.front();
    }
    unlink();
    const Instant start = Now();
    while (next_ != nullptr && Now() - start < kSlice / 4) {
      census_->Add(instance.DescribeStack(*next_), Describe(*next_));
      if (RunningScript* child = next_->blocked() ? next_->wait()->child() : nullptr) {
        child->ForEachInstance([this](Instance& its) { census_->Visit(its, TaskName(*next_)); });
      }
      MoveOn();
    }
    if (next_ != nullptr) next_->Watch(*this);
    return next_ != nullptr;
  }

  // Tasks that started after the census are left out, or a script could keep it going for ever.
  void MoveOn() {
    auto& live = next_->instance().live_;
    const auto after = std::next(live.iterator_to(*next_));
    next_ = after != live.end() && after->id() <= last_id_ ? &*after : nullptr;
  }

  void OnTaskEnd(Task& /*task*/) override {
    MoveOn();
    if (next_ != nullptr) next_->Watch(*this);
  }

  [[nodiscard]] bool TakesError() const override { return false; }

  [[nodiscard]] Inspection::Task Describe(const Task& task) const {
    const Instance& instance = task.instance();
    Inspection::Task described = {parent_.empty() ? TaskName(task) : "the child of " + parent_,
                                  "is ready to run", std::nullopt};
    if (const Errand* errand = task.errand()) {
      described.name +=
          fmt::format(" ({}{})", errand->IsFirst(task) ? "" : "from ", errand->Describe());
    }
    if (instance.IsSetAside(task)) {
      described.state = instance.paused_  ? "waits for its output to be read"
                        : instance.held() ? "waits for garbage to be collected"
                                          : kRuns;
      if (instance.held()) described.waited = Since(task);
    } else if (task.blocked()) {
      described.state = "waits " + task.wait()->Describe();
      described.waited = Since(task);
    }
    if (task.stopping()) described.state += ", and is being cancelled";
    return described;
  }

  [[nodiscard]] Duration Since(const Task& task) const {
    return std::max(start_ - task.waiting_since, Duration::zero());
  }

  const std::shared_ptr<Census> census_;
  const std::string parent_;
  const Instant start_ = Now();
  Task* next_ = nullptr;
  uint64_t last_id_ = 0;
};

Census::~Census() {
  Inspection result = {.groups = {}, .omitted_tasks = omitted_tasks_};
  for (auto& [traceback, group] : groups_) {
    result.groups.emplace_back(std::move(group)).traceback = traceback;
  }
  std::ranges::sort(result.groups, GoesBefore);
  for (const auto& reader : readers_) reader(result);
}

void Census::AddReader(std::function<void(Inspection)> done) {
  const std::lock_guard lock(mutex_);
  readers_.push_back(std::move(done));
}

void Census::Visit(Instance& instance, std::string parent) {
  Visitor::Post(instance, std::make_unique<Visitor>(shared_from_this(), std::move(parent)));
}

void Census::Add(const std::string& traceback, Inspection::Task task) {
  const std::lock_guard lock(mutex_);
  if (groups_.size() >= kMostGroups && !groups_.contains(traceback)) {
    ++omitted_tasks_;
    return;
  }
  Inspection::Group& group = groups_[traceback];
  ++group.count;
  const auto place = std::ranges::upper_bound(group.tasks, task, IsListedBefore);
  group.tasks.insert(place, std::move(task));
  if (group.tasks.size() > kMostListedTasks) group.tasks.pop_back();
}

}  // namespace luad

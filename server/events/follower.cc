#include "server/events/follower.h"

#include <fmt/core.h>

#include <utility>

#include "server/limits.h"
#include "server/state/tables.h"

namespace luad::server {

void Follower::Next(Done<Page> done) {
  auto read = [weak = weak_from_this(), done = std::move(done)] {
    if (const auto self = weak.lock()) self->Read(done);
  };
  if (log_ && !until_) return log_->Sync(std::move(read));
  if (log_ && caught_up_ && log_->revision() == revision_) {
    return log_->WhenRevised(options_.left, std::move(read));
  }
  read();
}

void Follower::Read(Done<Page> done) {
  std::optional<Progress> progress;
  if (log_) {
    if (log_->discarded()) return done(Page{.last = true});
    revision_ = log_->revision();
    progress = log_->progress();
  }
  keeper_.Read<Page>(
      owner_.name_space,
      [self = shared_from_this(), progress](storage::Connection& db) {
        return self->ReadPage(db, progress);
      },
      std::move(done));
}

absl::StatusOr<Follower::Page> Follower::ReadPage(storage::Connection& db,
                                                  std::optional<Progress> progress) {
  const std::optional<uint64_t> last_number = tables::LastEventNumber(db, owner_);
  const bool service = IsServiceOwner(owner_);
  if (service && log_ && !last_number) return Page{.last = true};
  if (!last_number || (service && !log_)) {
    return absl::NotFoundError(fmt::format("there is no job or service '{}'", owner_.name));
  }
  if (options_.follow || !until_) until_ = last_number;

  Page page;
  if (!options_.progress_only && options_.after < *until_) {
    page.events = tables::ReadEvents(db, owner_, options_.after, *until_, kBacklogBytes);
    if (!page.events.empty()) options_.after = page.events.back().number;
  }
  caught_up_ = page.events.empty() || options_.after == until_;
  if (caught_up_) {
    // A job's end must not follow a part of its events.
    std::optional<JobRecord> job;
    if (until_ == last_number) job = tables::ReadFinishedJob(db, owner_, true);
    if (job) {
      progress = job->info.progress;
      page.outcome = std::move(job->outcome);
      page.time = job->ended;
    }
    page.last = job || !options_.follow || !log_;
  }
  if (progress != progress_) page.progress = progress_ = progress;
  return page;
}

}  // namespace luad::server

#include "storage/store_reader.h"

#include <utility>

#include "storage/store_table.h"

namespace luad::storage {
namespace {

absl::Status Admit(Accessor& accessor, size_t bytes) {
  if (bytes == 0 || accessor.listener->Admit(bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError("what was read does not fit in the script's memory limit");
}

// Waiters who get the same answer. Until it is their turn they can still withdraw.
struct Crowd {
  // True once all are served.
  bool Serve(Guard& guard) {
    size_t count = 0;
    for (auto next = waiters.begin(); next != waiters.end() && guard.TakeStep(); ++next) ++count;
    if (count == 0) return waiters.empty();
    // They share one copy of the value, and the first to be served share its cost.
    const size_t share = answer.ok() && !std::exchange(paid, true) ? answer->size() / count : 0;
    for (; count > 0; --count) {
      Accessor& accessor = *PopFront(waiters);
      const absl::Status status = answer.ok() ? Admit(accessor, share) : answer.status();
      if (status.ok()) {
        accessor.record_ = *answer;
      } else {
        paid = false;
      }
      guard.End(accessor, status);
    }
    return waiters.empty();
  }

  Waiters waiters;
  absl::StatusOr<Store::Record> answer;
  bool paid = false;
};

}  // namespace

Store::Record Unexpired(const Store::Record& record) {
  const bool expired = record.expires != Store::kNoExpiry && record.expires <= Store::Now();
  return expired ? Store::Record() : record;
}

void StoreReader::Read(Accessor& accessor) {
  if (!accessor.page_request && accessor.state->loading) return;
  Space& space = accessor.state->space;
  if (!space.ListItem<Turns<Accessor>>::is_linked()) turns_.push_back(space);
  space.reads.Push(accessor.party, accessor);
  StartReads();
}

void StoreReader::Answer(Guard& guard, KeyState& key, Waiters& waiters,
                         absl::StatusOr<Store::Record> answer) {
  if (waiters.empty()) return;
  if (&waiters == &key.awaiters) ++key.wakings;
  Crowd crowd = {{}, std::move(answer)};
  crowd.waiters.swap(waiters);
  if (crowd.Serve(guard)) return;
  Defer(key, std::bind_front(&Crowd::Serve, std::make_shared<Crowd>(std::move(crowd))));
}

void StoreReader::WakeAwaiters(Guard& guard, KeyState& key) {
  if (key.awaiters.empty()) return;
  Store::Record record = Unexpired(*key.committed);
  if (record.packed) Answer(guard, key, key.awaiters, std::move(record));
}

void StoreReader::Defer(KeyState& key, Chore chore) {
  const auto [own, is_first] = chores_.try_emplace(&key.space);
  own->second.push_back({keys_.Use(key), std::move(chore)});
  if (is_first) QueueChores(key.space);
}

void StoreReader::EndBatch(Guard& guard) {
  unsettled_batch_.reset();
  for (const auto& request : std::exchange(early_pages_, {})) ServePage(guard, *request);
}

void StoreReader::StartReads() {
  while (reading_ < kReaders && !turns_.empty()) {
    Space& space = *PopFront(turns_);
    const Accessor* accessor = space.reads.Pop();
    if (!space.reads.empty()) turns_.push_back(space);
    if (accessor == nullptr) continue;
    ++reading_;
    accessor->page_request ? Scan(accessor->page_request) : Load(*accessor->state);
  }
}

// A turn that has come to be needless is taken all the same: to skip any number of them would hold
// the lock for any time.
void StoreReader::Load(KeyState& key) {
  keys_.Use(key);
  std::shared_ptr<Store::Record> record;
  if (!key.committed && !std::exchange(key.loading, true)) {
    record = std::make_shared<Store::Record>();
  }
  database_.Read(
      [&key, record](Connection& db) {
        if (record) *record = ReadRecord(db, key.space.name, key.key);
        return absl::OkStatus();
      },
      [this, &key, record](const absl::Status& status) {
        Guard guard(mutex_);
        if (record) key.loading = false;
        // A write that has settled meanwhile is at least as new.
        if (record && !key.committed && status.ok()) key.committed = std::move(*record);
        if (key.committed) {
          Answer(guard, key, key.getters, Unexpired(*key.committed));
          Answer(guard, key, key.lockers, Unexpired(*key.committed));
          WakeAwaiters(guard, key);
        } else if (record) {
          for (Waiters* waiters : {&key.getters, &key.lockers, &key.awaiters}) {
            Answer(guard, key, *waiters, status);
          }
        }
        keys_.Release(key);
        EndRead();
      });
}

void StoreReader::Scan(const std::shared_ptr<PageRequest>& request) {
  database_.Read(
      [request](Connection& db) {
        request->page = ReadPage(db, request->name_space, request->prefix, request->from);
        request->last_batch = ReadLastBatch(db, request->name_space);
        return absl::OkStatus();
      },
      [this, request](absl::Status status) {
        Guard guard(mutex_);
        request->status = std::move(status);
        if (request->last_batch == unsettled_batch_) {
          early_pages_.push_back(request);
        } else {
          ServePage(guard, *request);
        }
        EndRead();
      });
}

void StoreReader::EndRead() {
  --reading_;
  StartReads();
}

void StoreReader::ServePage(Guard& guard, PageRequest& request) {
  Accessor* owner = request.owner;
  if (owner == nullptr) return;
  if (request.status.ok() && request.page.rows.empty() && request.page.next) {
    // It has met nothing but expired keys, and goes on in its next turn.
    request.from = *request.page.next;
    return Read(*owner);
  }
  size_t bytes = 0;
  for (const auto& row : request.page.rows) {
    bytes += sizeof(row) + row.first.size() + row.second.size();
  }
  if (request.status.ok()) request.status = Admit(*owner, bytes);
  if (request.status.ok()) owner->page_ = std::move(request.page);
  guard.End(*owner, request.status);
}

// Each namespace has one place at a time in the database's queue, which makes them take turns.
void StoreReader::QueueChores(const Space& space) {
  database_.Read([](Connection& /*db*/) { return absl::OkStatus(); },
                 [this, own = chores_.find(&space)](const absl::Status& /*status*/) {
                   Guard guard(mutex_);
                   std::deque<Deferred>& chores = own->second;
                   while (!chores.empty() && guard.TakeStep() && chores.front().chore(guard)) {
                     keys_.Release(chores.front().key);
                     chores.pop_front();
                   }
                   chores.empty() ? void(chores_.erase(own)) : QueueChores(*own->first);
                 });
}

}  // namespace luad::storage

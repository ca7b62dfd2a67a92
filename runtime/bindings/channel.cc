#include "runtime/bindings/channel.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "runtime/bindings/userdata.h"
#include "runtime/core/channel.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/room.h"

namespace luad {
namespace {

struct Handle final : Resource {
  void Release() override { channel.reset(); }
  std::shared_ptr<Channel> channel;
};

// Pushes a handle that is still empty, so that the channel is never owned by a local during a
// raise.
Handle& NewHandle(lua_State* L) { return PushHandle<Handle>(L, Kind::kChannel); }

const std::shared_ptr<Channel>* ToChannel(lua_State* L, int index) {
  const auto* handle = FromHandle<Handle>(L, index, Kind::kChannel);
  // In a host, another finalizer can still reach a handle that has been finalized.
  return handle != nullptr && handle->channel ? &handle->channel : nullptr;
}

const std::shared_ptr<Channel>* ToSharedChannel(lua_State* L, int index) {
  const std::shared_ptr<Channel>* channel = ToChannel(L, index);
  if (channel != nullptr) (*channel)->Share();
  return channel;
}

void PushChannel(lua_State* L, const std::shared_ptr<Channel>& channel) {
  NewHandle(L).channel = channel;
}

Channel& CheckChannel(lua_State* L) { return *Expect(L, 1, ToChannel(L, 1), "channel"); }

Wait::Source SourceOf(const Channel& channel) {
  return channel.named() ? Wait::Source::kOutside : Wait::Source::kScript;
}

std::string Name(const Channel& channel) {
  return channel.named() ? fmt::format("channel '{}'", channel.name()) : "a channel";
}

// Up to this, a value that a task holds is as good as paid for with the task.
constexpr size_t kSmallValueBytes = 2 * sizeof(Value);

// In each of these waits the channels stay alive through handles on the binding's stack.
class ChannelWait : public Wait, public Transfer {
 protected:
  using Wait::Wait;

  [[nodiscard]] size_t work_bytes() const final { return Footprint(value); }

  // Nothing has moved, so nothing is lost if a task that has to stop does so here.
  int PushClosed(lua_State* L) {
    task().HeedStop(L);
    return PushExpected(L, "closed");
  }

  void Wake() override { Complete(); }
};

class SendWait final : public ChannelWait {
 public:
  SendWait(Task& task, Channel& target) : ChannelWait(task), target_(target) {
    ticket_.transfer = this;
  }

  ~SendWait() override {
    if (charge_ > 0) task().instance().Refund(charge_);
  }

  int Run(lua_State* L, Duration timeout) {
    const size_t footprint = Footprint(value);
    if (target_.Send(ticket_) != TransferResult::kPending) {
      task().instance().CheckBudget();
      return Return(L);
    }
    if (footprint > kSmallValueBytes) task().instance().Charge(charge_ = footprint);
    return Suspend(L, timeout, SourceOf(target_));
  }

  [[nodiscard]] std::string Describe() const override { return "to send on " + Name(target_); }

 private:
  bool Withdraw(Cause /*cause*/) override { return target_.WithdrawSend(ticket_); }

  int Finish(lua_State* L) override {
    if (result == TransferResult::kClosed) return PushClosed(L);
    if (result == TransferResult::kNoMemory) {
      const RuntimeLimits& limits = Vm::Of(L).context().options.limits;
      std::string& message = task().instance().scratch().packed;
      message = limits.namespace_share.Refusal(FormatBytes(limits.named_channel_bytes) +
                                               " in named channels");
      return luaL_error(L, "%s", message.c_str());
    }
    lua_pushboolean(L, true);
    return 1;
  }

  Channel& target_;
  Ticket ticket_;
  size_t charge_ = 0;
};

class ReceivingWait : public ChannelWait {
 public:
  ~ReceivingWait() override {
    if (undelivered_ != nullptr) undelivered_->PutBack(std::move(value));
  }

 protected:
  using ChannelWait::ChannelWait;

  // Pushes the value, or nil and "closed". A value that the task is stopped short of goes back.
  int PushReceived(lua_State* L) {
    constexpr size_t kCannotBeInterruptedBytes = 16;
    if (result == TransferResult::kClosed) return PushClosed(L);
    const bool was_woken = thread() != nullptr;
    if (was_woken) CountInTransit(&Budget::Refund);
    // Others outside the script may still want what a script that is ending would only drop.
    const bool doomed = task().must_stop() && task().instance().aborting() && channel->named();
    if (doomed || value.packed.size() > kCannotBeInterruptedBytes) {
      undelivered_ = channel->shared_from_this();
    }
    if (doomed) task().RaiseStop(L);
    if (channel->named() && !HasRoomToUnpack(L, value.packed)) {
      // Put back, it would stop every receiver that comes after.
      undelivered_.reset();
      return luaL_error(L,
                        "a value from a named channel was dropped: it does not fit in what is "
                        "left of the memory limit");
    }
    Unpack(L, value, &kChannelCodec);
    undelivered_.reset();
    task().NoteProgress();
    return 1;
  }

 private:
  // The value has left the channel, and its task may not run for a while.
  void Wake() final {
    if (result == TransferResult::kDone) CountInTransit(&Budget::Charge);
    Complete();
  }

  void CountInTransit(void (Budget::*count)(size_t)) {
    const size_t bytes = Footprint(value);
    if (bytes > kSmallValueBytes) (*task().instance().script().budget().*count)(bytes);
  }

  std::shared_ptr<Channel> undelivered_;
};

class ReceiveWait final : public ReceivingWait {
 public:
  ReceiveWait(Task& task, Channel& source) : ReceivingWait(task), source_(source) {
    ticket_.transfer = this;
  }

  int Run(lua_State* L, Duration timeout) {
    if (source_.Receive(ticket_) != TransferResult::kPending) return Return(L);
    return Suspend(L, timeout, SourceOf(source_));
  }

  [[nodiscard]] std::string Describe() const override { return "to receive from " + Name(source_); }

 private:
  bool Withdraw(Cause /*cause*/) override {
    if (!Claim()) return false;
    source_.Forget(ticket_);
    return true;
  }

  int Finish(lua_State* L) override { return PushReceived(L); }

  Channel& source_;
  Ticket ticket_;
};

// The handles are on the binding's stack from kFirstHandle on, where no other task can change them.
class SelectWait final : public ReceivingWait {
 public:
  static constexpr int kFirstHandle = 2;

  explicit SelectWait(Task& task) : ReceivingWait(task) {}

  int Run(lua_State* L, Duration timeout) {
    // Values come before closes, so that a closed channel cannot hide the others.
    const int last = lua_gettop(L);
    for (int i = kFirstHandle; i <= last; ++i) {
      if (At(L, i).TryReceive(*this)) return Return(L);
    }
    Source source = Source::kScript;
    entries_.reserve(last - kFirstHandle + 1);
    for (int i = kFirstHandle; i <= last; ++i) {
      Entry& entry = entries_.emplace_back(*this, At(L, i));
      if (entry.channel.Receive(entry.ticket) != TransferResult::kPending) {
        LeaveLines();
        return Return(L);
      }
      source = std::max(source, SourceOf(entry.channel));
    }
    return Suspend(L, timeout, source);
  }

  [[nodiscard]] std::string Describe() const override { return "in channel.select"; }

 private:
  struct Entry {
    Entry(Transfer& transfer, Channel& source) : channel(source) { ticket.transfer = &transfer; }

    Ticket ticket;
    Channel& channel;
  };

  static Channel& At(lua_State* L, int index) {
    return *(*static_cast<Handle**>(lua_touserdata(L, index)))->channel;
  }

  void LeaveLines() {
    for (Entry& entry : entries_) entry.channel.Forget(entry.ticket);
    entries_.clear();
  }

  bool Withdraw(Cause /*cause*/) override {
    if (!Claim()) return false;
    LeaveLines();
    return true;
  }

  int Finish(lua_State* L) override {
    LeaveLines();
    int index = kFirstHandle;
    while (&At(L, index) != channel) ++index;
    lua_pushvalue(L, index);
    return 1 + PushReceived(L);
  }

  std::vector<Entry> entries_;
};

int New(lua_State* L) {
  const lua_Integer capacity = luaL_optinteger(L, 1, 0);
  luaL_argcheck(L, capacity >= 0, 1, "the capacity cannot be negative");
  Instance& instance = Instance::Current(L);
  Handle& handle = NewHandle(L);
  handle.channel = std::make_shared<Channel>(capacity, instance.script().budget());
  instance.CheckBudget();
  return 1;
}

int Open(lua_State* L) {
  luaL_checkstring(L, 1);
  Instance& instance = Instance::Current(L);
  Handle& handle = NewHandle(L);
  if (auto opened = instance.vm().context().named_channels.Open(
          instance.script().spec().name_space, ToStringView(L, 1), ChannelUse::kSend);
      opened.ok()) {
    handle.channel = *std::move(opened);
    return 1;
  } else {
    instance.scratch().packed = std::string(opened.status().message());
  }
  return luaL_error(L, "%s", instance.scratch().packed.c_str());
}

int Select(lua_State* L) {
  // Joining and leaving every line cannot be interrupted.
  constexpr lua_Unsigned kMostChannels = 65'536;
  luaL_checktype(L, 1, LUA_TTABLE);
  const Duration timeout = OptTimeout(L, 2);
  const lua_Unsigned count = lua_rawlen(L, 1);
  luaL_argcheck(L, count > 0, 1, "the list is empty");
  luaL_argcheck(L, count <= kMostChannels, 1, "more than 65536 channels");
  lua_settop(L, 1);
  luaL_checkstack(L, static_cast<int>(count) + LUA_MINSTACK, "too many channels");
  for (lua_Integer i = 1; i <= static_cast<lua_Integer>(count); ++i) {
    luad_poll(L);
    lua_rawgeti(L, 1, i);
    if (ToChannel(L, -1) != nullptr) continue;
    luaL_argerror(L, 1,
                  lua_pushfstring(L, "a list of channels expected, but item %I is %s", i,
                                  luaL_typename(L, -1)));
  }
  return Task::Current(L).Begin<SelectWait>(L).Run(L, timeout);
}

int Send(lua_State* L) {
  Channel& channel = CheckChannel(L);
  luaL_argcheck(L, !lua_isnoneornil(L, 2), 2, "nil cannot be sent");
  const Duration timeout = OptTimeout(L, 3);
  Instance& instance = Instance::Current(L);
  auto& wait = instance.task().Begin<SendWait>(L, channel);
  // A named channel leads out of the script, where its channels mean nothing.
  const ChannelCodec* channels = channel.named() ? nullptr : &kChannelCodec;
  if (!Pack(L, 2, "value", instance.value_limits(), wait.value, channels)) return RaiseHere(L);
  if (!wait.value.channels.empty() && channel.MarkAsCarrier()) {
    instance.script().AddCarrier(channel.shared_from_this());
  }
  return wait.Run(L, timeout);
}

int Receive(lua_State* L) {
  Channel& channel = CheckChannel(L);
  const Duration timeout = OptTimeout(L, 2);
  return Task::Current(L).Begin<ReceiveWait>(L, channel).Run(L, timeout);
}

// `for` passes the last value too, which must not be taken for a timeout.
int Next(lua_State* L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_settop(L, 1);
  return Receive(L);
}

int Each(lua_State* L) {
  CheckChannel(L);
  lua_settop(L, 1);
  lua_pushcclosure(L, Next, 1);
  return 1;
}

int Close(lua_State* L) {
  CheckChannel(L).Close();
  return 0;
}

int Length(lua_State* L) {
  lua_pushinteger(L, static_cast<lua_Integer>(CheckChannel(L).state().queued));
  return 1;
}

int Equal(lua_State* L) {
  const std::shared_ptr<Channel>* a = ToChannel(L, 1);
  const std::shared_ptr<Channel>* b = ToChannel(L, 2);
  lua_pushboolean(L, a != nullptr && b != nullptr && *a == *b);
  return 1;
}

constexpr luaL_Reg kMethods[] = {
    {"send", Send}, {"recv", Receive}, {"each", Each}, {"close", Close}, {}};
constexpr luaL_Reg kMetamethods[] = {{"__close", Close}, {"__len", Length}, {"__eq", Equal}, {}};
constexpr luaL_Reg kFunctions[] = {{"new", New}, {"open", Open}, {"select", Select}, {}};

}  // namespace

const ChannelCodec kChannelCodec = {.to = ToSharedChannel, .push = PushChannel};

void PushChannelModule(lua_State* L) {
  DefineKind(L, Kind::kChannel, "channel", kMethods, kMetamethods);
  lua_pop(L, 1);
  luaL_newlib(L, kFunctions);
}

}  // namespace luad

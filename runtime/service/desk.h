// Where one copy of a service, or a REPL, takes calls and gives answers.

#pragma once

#include <atomic>
#include <cstdint>
#include <lua.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "luad/service.h"
#include "runtime/service/batch.h"
#include "runtime/vm/instance.h"

namespace luad {

// Batches come by the VM's mailbox, so they can be cancelled and can time out even while a call
// computes. The instance's main task takes them from there, and starts a task for each call.
//
// Unless marked thread-safe, a method is for the VM's thread.
class Desk : public Employer, public std::enable_shared_from_this<Desk> {
 public:
  // Makes the instance, which the script must then join. `main` has to end in Serve.
  Instance& Open(Vm& vm, std::shared_ptr<RunningScript> script, lua_CFunction main, Place place);

  // Thread-safe. Takes the batch, or else says why not and answers nothing.
  absl::Status Submit(const std::shared_ptr<Batch>& batch);
  // Thread-safe.
  void Cancel(std::shared_ptr<Batch> batch, Failure failure);
  // Thread-safe. Takes no more calls, and ends the instance when those it has are answered.
  void Retire();

  // Thread-safe.
  [[nodiscard]] CallCounts counts() const { return {answered_, failed_, in_flight_}; }
  [[nodiscard]] const std::string& service() const { return service_; }
  [[nodiscard]] bool is_service() const { return !service_.empty(); }
  [[nodiscard]] std::string_view noun() const { return is_service() ? "the call" : "the line"; }

  // Whether so many calls have begun and not ended that they alone could use up the memory.
  [[nodiscard]] bool crowded() const { return begun_ >= kCallsAlwaysTaken; }
  void OnCallBegin() { ++begun_; }

  void ExpireRequests(Batch& batch);
  void OnCallEnd(bool begun);
  // It must be filled in at once. Answers are handed over together: by Flush, at the end of a
  // slice, or before one for another batch.
  Answer& AddAnswer(const std::shared_ptr<Batch>& batch, CallTag tag);
  void Flush();
  // How a call fails that was cut off for no fault of its own.
  [[nodiscard]] Failure Interruption() const;

 protected:
  // Each call's task runs `answer` on the one value that the main task has on its stack in Serve.
  // A REPL has no name.
  Desk(std::string service, lua_CFunction answer) : service_(std::move(service)), answer_(answer) {}

  static Desk& Of(lua_State* L) { return *static_cast<Desk*>(Instance::Current(L).employer()); }

  // The main task has started to load. False if the service is no longer wanted.
  bool BeginLoading();
  // The rest of the main task, to be used as `return Serve(L)`.
  static int Serve(lua_State* L);

 private:
  class Idle;

  static constexpr size_t kCallsAlwaysTaken = 4;

  template <typename Work>
  void Post(Work work);

  static int Continue(lua_State* L, int status, lua_KContext context);
  static int Dispatch(lua_State* L);
  void StartNext(lua_State* L);
  void Receive(const std::shared_ptr<Batch>& batch);
  // Takes it off the queue, which may be the last to hold it.
  void ReleaseRequests(Batch& batch);
  void WakeIfDue();
  void OnSliceEnd() final { Flush(); }
  void OnEnd(bool aborted) final;

  const std::string service_;
  const lua_CFunction answer_;
  size_t most_queued_bytes_ = 0;
  std::atomic<size_t> queued_bytes_ = 0;
  std::atomic<uint64_t> answered_ = 0;
  std::atomic<uint64_t> failed_ = 0;
  std::atomic<uint64_t> in_flight_ = 0;

  std::mutex mutex_;
  Vm* vm_ = nullptr;     // Null once the instance has ended.
  absl::Status closed_;  // Why it takes no more calls.

  Instance* instance_ = nullptr;  // Null once it has ended.
  Batch::Queue queue_;
  size_t running_ = 0;
  size_t begun_ = 0;  // Those of them whose function has been called.
  Wait* idle_ = nullptr;
  std::shared_ptr<Batch> answered_batch_;
  std::vector<Answer> answers_;
  bool loading_ = false;
  bool retiring_ = false;
};

}  // namespace luad

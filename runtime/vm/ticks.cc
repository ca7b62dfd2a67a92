#include "runtime/vm/ticks.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <system_error>

#include "absl/base/config.h"
#include "luad/limits.h"

namespace luad {
namespace {

// SIGURG is ignored by default, and debuggers pass it on silently. ThreadSanitizer holds most
// signals back until the next library call, which a Lua loop never makes, but not SIGSYS. That one
// can arrive inside the sanitizer's own code, so the handler is not instrumented.
#ifdef ABSL_HAVE_THREAD_SANITIZER
constexpr int kTickSignal = SIGSYS;
#else
constexpr int kTickSignal = SIGURG;
#endif

// A thread's timer. The handler runs on the same thread, so plain volatile fields are enough.
class Ticker {
 public:
  Ticker() {
    struct sigaction action = {};
    action.sa_sigaction = OnSignal;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(kTickSignal, &action, nullptr);
    sigaddset(&action.sa_mask, kTickSignal);
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, nullptr);

    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kTickSignal;
    event.sigev_value.sival_ptr = this;
    event._sigev_un._tid = gettid();  // glibc 2.36 has no public name for this field.
    if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot create the slice timer");
    }
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() { timer_delete(timer_); }

  void Watch(luad_Control* control) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    control_ = control;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Setting the timer takes longer than a short turn, so it is left running between turns.
    if (control != nullptr && !running_) SetPeriod(kSlice.count());
  }

 private:
  __attribute__((no_sanitize("thread"))) static void OnSignal(int /*signal*/, siginfo_t* info,
                                                              void* /*context*/) {
    if (info->si_code != SI_TIMER) return;
    Ticker& self = *static_cast<Ticker*>(info->si_value.sival_ptr);
    if (luad_Control* control = self.control_) {
      luad_tick(control);
    } else {
      self.SetPeriod(0);
    }
  }

  __attribute__((no_sanitize("thread"))) void SetPeriod(long period_ns) {
    running_ = period_ns != 0;
    const timespec interval = {.tv_sec = 0, .tv_nsec = period_ns};
    const itimerspec setting = {.it_interval = interval, .it_value = interval};
    timer_settime(timer_, 0, &setting, nullptr);
  }

  timer_t timer_{};
  luad_Control* volatile control_ = nullptr;
  volatile bool running_ = false;
};

Ticker& ThreadTicker() {
  thread_local Ticker ticker;
  return ticker;
}

}  // namespace

TickScope::TickScope(luad_Control& control) { ThreadTicker().Watch(&control); }

TickScope::~TickScope() { ThreadTicker().Watch(nullptr); }

}  // namespace luad

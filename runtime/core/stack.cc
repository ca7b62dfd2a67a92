#include "runtime/core/stack.h"

#include <sys/mman.h>

#include <boost/context/detail/fcontext.hpp>
#include <memory>
#include <vector>

#include "absl/base/config.h"
#include "luad/limits.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace luad {
namespace {

// The bare switch rather than boost::context::fiber, which switches unannounced when it is made and
// unwinds by an exception, through Lua's C frames, when it is destroyed.
namespace context = boost::context::detail;

// Lua stops at 200 nested C calls, which take about half a MiB. Only touched pages cost memory.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr size_t kStackBytes = 8 * kMiB;
#else
constexpr size_t kStackBytes = 2 * kMiB;
#endif
constexpr size_t kGuardBytes = 64 * kKiB;
constexpr size_t kMaxSpares = 32;

// Not inlined, so that no caller holds the thread-local's address across a switch.
[[gnu::noinline]] std::vector<std::unique_ptr<Stack>>& Spares() {
  thread_local std::vector<std::unique_ptr<Stack>> spares;
  return spares;
}

}  // namespace

struct Stack::Switch {
  static void In(Stack& stack) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    void* fake_stack = nullptr;
    __sanitizer_start_switch_fiber(&fake_stack, stack.memory_, kStackBytes);
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
    stack.caller_fiber_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(stack.fiber_, 0);
#endif
    stack.context_ = context::jump_fcontext(stack.context_, &stack).fctx;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
#endif
  }

  static void Out(Stack& stack) {
    void* fake_stack = nullptr;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    __sanitizer_start_switch_fiber(&fake_stack, stack.caller_bottom_, stack.caller_size_);
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
    __tsan_switch_to_fiber(stack.caller_fiber_, 0);
#endif
    Arrive(stack, context::jump_fcontext(stack.context_, nullptr), fake_stack);
  }

  static void Arrive(Stack& stack, context::transfer_t from, [[maybe_unused]] void* fake_stack) {
    stack.context_ = from.fctx;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    __sanitizer_finish_switch_fiber(fake_stack, &stack.caller_bottom_, &stack.caller_size_);
#endif
  }

  [[noreturn]] static void Main(context::transfer_t from) {
    Stack& stack = *static_cast<Stack*>(from.data);
    Arrive(stack, from, nullptr);
    while (true) {
      stack.body_(stack.argument_);
      stack.busy_ = false;
      Out(stack);
    }
  }
};

Stack* Stack::Acquire() {
  if (auto& spares = Spares(); !spares.empty()) {
    Stack* stack = spares.back().release();
    spares.pop_back();
    return stack;
  }
  void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (mprotect(memory, kGuardBytes, PROT_NONE) != 0) {
    munmap(memory, kStackBytes);
    return nullptr;
  }
  return new Stack(static_cast<char*>(memory));
}

void Stack::DropSpares() { Spares().clear(); }

Stack::Stack(char* memory)
    : memory_(memory),
      context_(
          context::make_fcontext(memory + kStackBytes, kStackBytes - kGuardBytes, Switch::Main)) {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  fiber_ = __tsan_create_fiber(0);
#endif
}

Stack::~Stack() {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  __tsan_destroy_fiber(fiber_);
#endif
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  ASAN_UNPOISON_MEMORY_REGION(memory_, kStackBytes);
#endif
  munmap(memory_, kStackBytes);
}

void Stack::Start(Body body, void* argument) {
  body_ = body;
  argument_ = argument;
  busy_ = true;
  Resume();
}

void Stack::Resume() {
  Switch::In(*this);
  if (busy_) return;
  std::unique_ptr<Stack> self(this);
  if (auto& spares = Spares(); spares.size() < kMaxSpares) spares.push_back(std::move(self));
}

void Stack::Suspend() { Switch::Out(*this); }

size_t Stack::bytes_in_use() const {
  return static_cast<size_t>(memory_ + kStackBytes -
                             static_cast<const char*>(__builtin_frame_address(0)));
}

}  // namespace luad

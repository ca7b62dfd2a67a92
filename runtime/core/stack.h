// A C stack that can be left in the middle of a call and entered again, on any thread.

#pragma once

#include <cstddef>

namespace luad {

// Code that runs on a Stack must not keep the address of a thread-local, errno included, across
// Suspend: it may come back on another thread.
class Stack {
 public:
  using Body = void (*)(void* argument);

  // A stack from this thread's spares, or a new one. Null if the system has none to give.
  static Stack* Acquire();

  // Gives this thread's spares back to the system.
  static void DropSpares();

  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack();

  // Each returns when the body suspends or returns. In the second case the stack goes back to the
  // spares, so a suspended one is never destroyed: it must be resumed until its body ends.
  void Start(Body body, void* argument);
  void Resume();

  // Called on the stack. Returns after the next Resume.
  void Suspend();

  // Called on the stack.
  [[nodiscard]] size_t bytes_in_use() const;

 private:
  struct Switch;

  explicit Stack(char* memory);

  char* const memory_;
  void* context_;  // Where the side that is not running goes on.
  Body body_ = nullptr;
  void* argument_ = nullptr;
  bool busy_ = false;

  // What the sanitizers need to follow a switch.
  const void* caller_bottom_ = nullptr;
  size_t caller_size_ = 0;
  void* fiber_ = nullptr;
  void* caller_fiber_ = nullptr;
};

}  // namespace luad

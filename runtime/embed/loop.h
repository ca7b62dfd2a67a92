// Gives a VM its turns on a thread that belongs to somebody else.

#pragma once

#include "runtime/core/clock.h"
#include "runtime/core/mailbox.h"
#include "runtime/vm/vm.h"

namespace luad {

class Loop final : private Mailbox::Reader {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  // Readable when mail has come since the last turn. Negative if the system had none to give, and
  // then the loop is of no use.
  [[nodiscard]] int fd() const { return fd_; }
  Mailbox& mailbox() { return mailbox_; }

  // As Vm::RunTurn.
  Instant Turn(Vm& vm);

  // Waits for mail, a signal, or the time that Turn has given.
  void Sleep(Instant due) const;

 private:
  void Wake() override;
  void Rouse();

  const int fd_;
  Mailbox mailbox_{*this};
  bool asleep_ = true;
};

}  // namespace luad

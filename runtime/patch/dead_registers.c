/* A function that is interrupted shows the collector its whole frame, with whatever a block or a
 * call that has ended left there. At some instructions it is known which registers are in use. */

#define LUA_CORE

#include "lprefix.h"
#include "lua.h"

#include "lfunc.h"
#include "lopcodes.h"
#include "lstate.h"

enum { kUnknown = -1 };

static int active_locals(const Proto* f, int pc) {
  if (f->lineinfo == NULL) return kUnknown; /* Stripped. */
  int count = 0;
  for (int i = 0; i < f->sizelocvars && f->locvars[i].startpc <= pc; i++) {
    count += pc < f->locvars[i].endpc;
  }
  return count;
}

/* A test that may jump back is a statement's condition, so it has no other temporaries. */
static int registers_of_loop_test(const Proto* f, int pc) {
  const Instruction test = f->code[pc];
  const OpCode op = GET_OPCODE(test);
  const int has_b = op == OP_EQ || op == OP_LT || op == OP_LE || op == OP_TESTSET;
  const int operands =
      1 + (has_b && GETARG_B(test) > GETARG_A(test) ? GETARG_B(test) : GETARG_A(test));
  const int locals = active_locals(f, pc);
  return locals == kUnknown || locals > operands ? locals : operands;
}

/* The compiler uses registers as a stack. A jump to `pc` comes with no more of them in use than
 * the instruction before it leaves, apart from variables that have yet to be closed. */
static int registers_in_use(const Proto* f, int pc) {
  const Instruction next = f->code[pc];
  switch (GET_OPCODE(next)) {
    case OP_FORLOOP:
    case OP_TFORCALL:
      return GETARG_A(next) + 4;
    case OP_CALL:
    case OP_CONCAT:
      return GETARG_B(next) > 0 ? GETARG_A(next) + GETARG_B(next) : kUnknown;
    case OP_JMP:
      if (GETARG_sJ(next) < 0) return active_locals(f, pc + 1 + GETARG_sJ(next));
      break;
    default:
      if (testTMode(GET_OPCODE(next)) && GETARG_sJ(f->code[pc + 1]) < 0) {
        return registers_of_loop_test(f, pc);
      }
  }
  if (pc == 0) return kUnknown;
  const Instruction last = f->code[pc - 1];
  switch (GET_OPCODE(last)) {
    case OP_CALL:
      return GETARG_C(last) > 0 ? GETARG_A(last) + GETARG_C(last) - 1 : kUnknown;
    case OP_CONCAT:
    case OP_CLOSURE:
      return GETARG_A(last) + 1;
    case OP_EXTRAARG:
      return GET_OPCODE(f->code[pc - 2]) == OP_NEWTABLE ? GETARG_A(f->code[pc - 2]) + 1 : kUnknown;
    default:
      return kUnknown;
  }
}

int luad_cleardead(lua_State* L) {
  const CallInfo* frame = L->ci;
  const Proto* f = clLvalue(s2v(frame->func.p))->p;
  const int in_use = registers_in_use(f, (int)(frame->u.l.savedpc - f->code) - 1);
  if (in_use == kUnknown) return 0;
  StkId dead = frame->func.p + 1 + in_use;
  if (L->tbclist.p >= dead || (L->openupval != NULL && uplevel(L->openupval) >= dead)) return 0;
  for (; dead < frame->top.p; dead++) setnilvalue(s2v(dead));
  return 1;
}

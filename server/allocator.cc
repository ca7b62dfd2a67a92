#include "server/allocator.h"

#ifdef LUAD_USES_MIMALLOC
#include <mimalloc.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "luad/limits.h"
#endif

namespace luad::server {

#if defined(LUAD_USES_MIMALLOC) && MI_MALLOC_VERSION < 210
namespace {

// While any of these lives, mimalloc gives memory back at once. The option is for all threads.
class NoDelay {
 public:
  NoDelay() { Count(1); }
  ~NoDelay() { Count(-1); }
  NoDelay(const NoDelay&) = delete;
  NoDelay& operator=(const NoDelay&) = delete;

 private:
  static void Count(int change) {
    static const long usual = mi_option_get(mi_option_decommit_delay);
    static std::mutex mutex;
    static int alive = 0;
    const std::lock_guard lock(mutex);
    alive += change;
    mi_option_set(mi_option_decommit_delay, alive > 0 ? 0 : usual);
  }
};

// mi_collect of mimalloc 2.0 leaves the free part of each 32 MiB segment that is still in use, for
// every thread. That part goes when a block is next taken from it and no delay is set. The blocks
// here are never written, and take about half a millisecond.
void EmptySegments() {
  const NoDelay no_delay;
  std::array<void*, 64> blocks = {};
  for (void*& block : blocks) block = mi_malloc(2 * kMiB);
  std::ranges::for_each(blocks, mi_free);
  mi_collect(/*force=*/true);
}

}  // namespace
#endif

void ReleaseMemory() {
#ifdef LUAD_USES_MIMALLOC
  mi_collect(/*force=*/true);
#if MI_MALLOC_VERSION < 210
  EmptySegments();
#endif
#endif
}

}  // namespace luad::server

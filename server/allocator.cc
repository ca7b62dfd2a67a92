#include "server/allocator.h"

#ifdef LUAD_USES_MIMALLOC
#include <mimalloc.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <vector>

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

uintptr_t SegmentOf(const void* block) { return reinterpret_cast<uintptr_t>(block) / (32 * kMiB); }

std::set<uintptr_t> SegmentsInUse() {
  std::set<uintptr_t> segments;
  mi_heap_visit_blocks(
      mi_heap_get_default(), /*visit_all_blocks=*/false,
      [](const mi_heap_t*, const mi_heap_area_t* page, void*, size_t, void* found) {
        static_cast<std::set<uintptr_t>*>(found)->insert(SegmentOf(page->blocks));
        return true;
      },
      &segments);
  return segments;
}

// mi_collect of mimalloc 2.0 leaves the free parts of each segment that is still in use. A part
// goes when a block in it is freed and no delay is set. So this fills them with blocks that it
// never writes, until one needs a new segment.
void EmptySegments() {
  const std::set<uintptr_t> segments = SegmentsInUse();
  std::vector<void*> blocks;
  for (const size_t size : {8 * kMiB, 1 * kMiB, 192 * kKiB}) {
    void* block = nullptr;
    while (segments.contains(SegmentOf(block = mi_malloc(size)))) blocks.push_back(block);
    mi_free(block);
  }
  const NoDelay no_delay;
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

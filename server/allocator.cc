#include "server/allocator.h"

#ifdef LUAD_USES_MIMALLOC
#include <mimalloc.h>
#endif

namespace luad::server {

void ReleaseMemory() {
#ifdef LUAD_USES_MIMALLOC
  mi_collect(/*force=*/true);
#endif
}

}  // namespace luad::server

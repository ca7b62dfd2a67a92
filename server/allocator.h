// Gives freed memory back to the system. mimalloc keeps it by thread, so each thread must ask.

#pragma once

namespace luad::server {

// Returns what the calling thread's heap has spare, whichever thread freed it. It can take
// milliseconds, so it is for a thread that has nothing else to do.
void ReleaseMemory();

}  // namespace luad::server

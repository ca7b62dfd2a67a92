// The catalogue through a daemon, beside a client that keeps asking for sums.

#pragma once

#include <functional>
#include <string>

#include "client/client.h"
#include "tests/runaway/catalogue.h"

namespace luad::runaway {

// A call that fails ends with the kind "rpc".
Runner RunnerFor(const client::Client& client, std::function<void()> on_output = nullptr);

struct Encounter {
  std::string problem;     // With the runaway's end or with an answer. Empty if there was none.
  Duration worst_delay{};  // From the end of its preparations on.
};

// RunEntry, while `neighbour` asks. With one token for both, their scripts share a VM.
Encounter RunBesideNeighbour(const client::Client& client, const client::Client& neighbour,
                             const Entry& entry, size_t memory_bytes, Duration time);

}  // namespace luad::runaway

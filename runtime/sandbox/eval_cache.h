// The sources that script.eval has compiled. The one that was used longest ago goes first.

#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace luad {

// Thread-safe.
class EvalCache {
 public:
  // The chunk's name is part of the bytecode. With the namespace in the key, timing tells nothing
  // of what others run.
  struct Chunk {
    std::string name_space;
    std::string name;
    std::string source;
    std::string bytecode;
  };

  explicit EvalCache(size_t limit_bytes) : limit_bytes_(limit_bytes) {}

  // A larger chunk would push out too many others.
  [[nodiscard]] size_t most_chunk_bytes() const { return limit_bytes_ / 8; }

  // Null if it is not there.
  std::shared_ptr<const Chunk> Find(std::string_view name_space, std::string_view name,
                                    std::string_view source);
  void Add(std::shared_ptr<const Chunk> chunk);

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  using Chunks = std::list<std::shared_ptr<const Chunk>>;

  const size_t limit_bytes_;
  std::mutex mutex_;
  Chunks chunks_;  // The latest first.
  absl::flat_hash_map<Key, Chunks::iterator> places_;
  size_t bytes_ = 0;
};

}  // namespace luad

#include "runtime/sandbox/eval_cache.h"

namespace luad {
namespace {

size_t Footprint(const EvalCache::Chunk& chunk) {
  constexpr size_t kBookkeeping = 320;
  return kBookkeeping + chunk.name_space.size() + chunk.name.size() + chunk.source.size() +
         chunk.bytecode.capacity();
}

}  // namespace

std::shared_ptr<const EvalCache::Chunk> EvalCache::Find(std::string_view name_space,
                                                        std::string_view name,
                                                        std::string_view source) {
  const std::lock_guard lock(mutex_);
  const auto place = places_.find(Key(name_space, name, source));
  if (place == places_.end()) return nullptr;
  chunks_.splice(chunks_.begin(), chunks_, place->second);
  return chunks_.front();
}

void EvalCache::Add(std::shared_ptr<const Chunk> chunk) {
  const auto key_of = [](const Chunk& of) { return Key(of.name_space, of.name, of.source); };
  if (Footprint(*chunk) > most_chunk_bytes()) return;
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = places_.try_emplace(key_of(*chunk));
  if (!is_new) return;
  bytes_ += Footprint(*chunk);
  place->second = chunks_.insert(chunks_.begin(), std::move(chunk));
  for (; bytes_ > limit_bytes_; chunks_.pop_back()) {
    bytes_ -= Footprint(*chunks_.back());
    places_.erase(key_of(*chunks_.back()));
  }
}

}  // namespace luad

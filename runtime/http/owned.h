#pragma once

#include <memory>

namespace luad::http {

template <auto Free>
struct Freeing {
  void operator()(auto* object) const { Free(object); }
};

// An object of a C library, and the function that frees it.
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Freeing<Free>>;

}  // namespace luad::http

// The fuzz target for everything that decodes a client's values. `./dev fuzz` runs it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace luad::test {

// The first byte of an input, which says how to read the rest.
enum class Form : char { kPacked = 'v', kPackedList = 'l', kJson = 'j', kPlain = 'p' };

// Valid inputs of every form, written by the project's own encoders.
std::vector<std::string> Seeds();

}  // namespace luad::test

// Aborts, with the reason, if a decoder mistreats the input.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

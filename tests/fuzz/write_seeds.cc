// write_seeds FOLDER: writes the fuzzer's first inputs, one to a file.

#include <fstream>
#include <iostream>

#include "tests/fuzz/decoder_fuzzer.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: write_seeds FOLDER\n";
    return 2;
  }
  int count = 0;
  for (const std::string& seed : luad::test::Seeds()) {
    const std::string path = std::string(argv[1]) + "/seed-" + std::to_string(++count);
    if (!(std::ofstream(path, std::ios::binary) << seed << std::flush)) {
      std::cerr << "cannot write " << path << '\n';
      return 1;
    }
  }
  return 0;
}

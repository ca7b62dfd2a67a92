// Has the service `bench` give back the JSON value in a file, checks it, and prints the mean
// seconds of a call.

#include <array>
#include <chrono>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "bench/driver.h"
#include "client/value_parser.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"

namespace luad::bench {
namespace {

// The same for a table whose fields have changed places.
std::array<size_t, 256> CountBytes(std::string_view packed) {
  std::array<size_t, 256> counts{};
  for (const char byte : packed) ++counts[static_cast<unsigned char>(byte)];
  return counts;
}

double MeanSeconds(const client::Client& client, bool packed, const std::string& json, int calls) {
  v1::CallRequest request;
  request.set_service("bench");
  request.set_function("echo");
  if (packed) {
    request.set_packed_args(OrFail(client::PackJson("[" + json + "]")));
  } else if (!google::protobuf::util::JsonStringToMessage(json, request.add_args()).ok()) {
    Fail("the file is not JSON");
  }

  std::chrono::duration<double> elapsed{};
  // The first call connects, and is not counted.
  for (int call = 0; call <= calls; ++call) {
    const auto start = std::chrono::steady_clock::now();
    const v1::CallResponse reply = OrFail(client.Call(request));
    if (call > 0) elapsed += std::chrono::steady_clock::now() - start;
    const bool right =
        packed ? CountBytes(reply.packed_results()) == CountBytes(request.packed_args())
               : reply.results_size() == 1 && google::protobuf::util::MessageDifferencer::Equals(
                                                  reply.results(0), request.args(0));
    if (!right) Fail("wrong results: " + reply.error().message());
  }
  return elapsed.count() / calls;
}

}  // namespace
}  // namespace luad::bench

int main(int argc, char** argv) {
  namespace bench = luad::bench;
  if (argc != 4) bench::Fail("usage: echo_value packed|plain JSON_FILE CALLS");
  const std::string json = (std::ostringstream() << std::ifstream(argv[2]).rdbuf()).str();
  const bool packed = std::string_view(argv[1]) == "packed";
  fmt::print("{}\n", bench::MeanSeconds(*bench::Connect(), packed, json, std::stoi(argv[3])));
}

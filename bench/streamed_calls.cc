// Calls a function of the service `bench` over one CallStream, checks every answer, and prints the
// rate.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

#include "bench/driver.h"
#include "client/value_format.h"
#include "client/value_parser.h"

namespace luad::bench {
namespace {

struct Load {
  std::string function;
  std::string packed_args;
  std::string results;  // As luactl would print their list.
  uint64_t calls;
  uint64_t batch_size;
  uint64_t batches_in_flight;
};

double CallsPerSecond(const client::Client& client, const Load& load) {
  v1::CallStreamRequest batch;
  for (uint64_t i = 0; i < load.batch_size; ++i) {
    v1::CallRequest& call = *batch.add_calls();
    call.set_service("bench");
    call.set_function(load.function);
    call.set_packed_args(load.packed_args);
  }

  const auto stream = client.OpenCallStream();
  const auto start = std::chrono::steady_clock::now();
  v1::CallStreamResponse reply;
  std::string checked;  // Results that are known to be right, so that most need no decoding.
  uint64_t sent = 0;
  uint64_t answered = 0;
  uint64_t id_sum = 0;
  while (answered < load.calls || answered < sent) {
    while (sent < load.calls && sent - answered <= load.batch_size * (load.batches_in_flight - 1)) {
      for (v1::CallRequest& call : *batch.mutable_calls()) call.set_id(++sent);
      if (!stream->Write(batch)) break;
    }
    if (!stream->Read(reply)) Fail("the stream ended: " + stream->Finish().ToString());
    for (const v1::CallResponse& answer : reply.answers()) {
      if (answer.packed_results().empty()) Fail("a call failed: " + answer.ShortDebugString());
      if (answer.packed_results() != checked) {
        const std::string text = OrFail(client::FormatValue(answer.packed_results())).text;
        if (text != load.results) Fail("wrong results: " + text);
        checked = answer.packed_results();
      }
      ++answered;
      id_sum += answer.id();
    }
  }
  if (id_sum != sent * (sent + 1) / 2) Fail("the answers have the wrong ids");
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return static_cast<double>(answered) / elapsed.count();
}

}  // namespace
}  // namespace luad::bench

int main(int argc, char** argv) {
  using luad::bench::OrFail;
  if (argc != 7) {
    luad::bench::Fail(
        "usage: streamed_calls FUNCTION JSON_ARGS JSON_RESULTS CALLS BATCH IN_FLIGHT");
  }
  const auto number = [argv](int index) { return std::strtoull(argv[index], nullptr, 10); };
  const luad::bench::Load load = {
      argv[1], OrFail(luad::client::PackJson(argv[2])), argv[3], number(4), number(5), number(6)};
  fmt::print("{}\n", luad::bench::CallsPerSecond(*luad::bench::Connect(), load));
}

// Every field of the API that holds a value, in the packed and the plain form.

#include <functional>

#include "tests/boundary/boundary.h"

namespace luad::test {
namespace {

// A script takes its first argument, or makes the sample itself if a seed follows. Null
// arrives as nil, which cannot be emitted.
constexpr const char* kPick = R"(
  local function pick(v, seed)
    if seed then return require("generator").sample(seed) end
    if v == nil then return json.null end
    return v
  end
)";

constexpr const char* kRefused = "the plain form refuses it";

// How one value goes in, and how it is asked to come out.
struct Cargo {
  const Sample& sample;
  bool packed_out;
  bool packed_in = false;
  std::optional<PlainValue> plain_in = {};  // With neither, the daemon makes the sample.

  template <typename Request>
  [[nodiscard]] Request Arguments() const {
    Request request;
    request.set_packed(packed_out);
    if (packed_in) {
      request.set_packed_args("\x91" + sample.packed);
    } else if (plain_in) {
      *request.add_args() = *plain_in;
    } else {
      request.add_args()->set_bool_value(false);
      request.add_args()->set_number_value(sample.seed);
    }
    return request;
  }

  [[nodiscard]] v1::ScriptRequest Script(const std::string& code) const {
    auto request = Arguments<v1::ScriptRequest>();
    request.set_source(kPick + code);
    return request;
  }

  [[nodiscard]] v1::CallRequest Call(const std::string& function) const {
    auto request = Arguments<v1::CallRequest>();
    request.set_service("s");
    request.set_function(function);
    return request;
  }
};

// The functions below give what has arrived: "packed " or "plain " and the value, or kRefused.

std::string Refusal(const std::string& message) {
  const bool is_documented = message.find("the plain form cannot hold") != std::string::npos &&
                             message.find("use the packed form") != std::string::npos;
  return is_documented ? kRefused : message;
}

std::string Refusal(const absl::Status& status,
                    absl::StatusCode code = absl::StatusCode::kInvalidArgument) {
  return status.code() == code ? Refusal(std::string(status.message())) : status.ToString();
}

std::string Refusal(const v1::Error& error) {
  return error.kind() == "value" ? Refusal(error.message()) : error.kind() + ": " + error.message();
}

template <typename Reply>
std::string ResultOf(const Reply& reply) {
  if (reply.has_error()) return Refusal(reply.error());
  if (reply.packed_results().empty()) return "plain " + DescribePlain(reply.results().at(0));
  EXPECT_EQ(reply.results_size(), 0);
  return "packed " + DescribeEach(reply.packed_results()).at(0);
}

template <typename Reply>
std::string ResultOf(const absl::StatusOr<Reply>& reply) {
  return reply.ok() ? ResultOf(*reply) : Refusal(reply.status());
}

template <typename Holder>
std::string ValueOf(const Holder& holder) {
  EXPECT_NE(holder.has_value(), !holder.packed_value().empty());
  return holder.has_value() ? "plain " + DescribePlain(holder.value())
                            : "packed " + DescribePacked(holder.packed_value());
}

template <typename Reply>
std::string RaisedBy(const absl::StatusOr<Reply>& reply) {
  return reply.ok() ? ValueOf(reply->error()) : Refusal(reply.status());
}

// What a field does with a value that is asked for in the plain form, which cannot hold it.
enum class Otherwise : uint8_t { kRefuses, kPacks };

bool Any(const Tree& /*tree*/) { return true; }
bool IsTable(const Tree& tree) { return tree.is_table(); }
bool IsNotNull(const Tree& tree) { return tree.kind != Tree::Kind::kNull; }

class Rpc : public BoundaryTest {
 protected:
  using Trip = std::function<std::string(const Cargo&)>;

  // Takes each sample that `fits` on the trip, in every way in and out.
  void Check(const Trip& trip, Otherwise otherwise = Otherwise::kRefuses,
             bool (*fits)(const Tree&) = Any) {
    const auto expect = [&](const Cargo& cargo, const std::optional<Tree>& in_lua) {
      std::string expected = kRefused;
      if (in_lua) {
        const std::optional<PlainValue> plain = cargo.packed_out ? std::nullopt : ToPlain(*in_lua);
        if (plain) {
          expected = "plain " + DescribePlain(*plain);
        } else if (cargo.packed_out || otherwise == Otherwise::kPacks) {
          expected = "packed " + Describe(*in_lua);
        }
      }
      EXPECT_EQ(trip(cargo), expected) << "seed " << cargo.sample.seed;
    };
    for (const Sample& sample : samples) {
      if (!fits(sample.tree)) continue;
      expect({.sample = sample, .packed_out = true, .packed_in = true}, sample.tree);
      expect({.sample = sample, .packed_out = false}, sample.tree);
      if (const std::optional<PlainValue> plain = ToPlain(sample.tree)) {
        expect({.sample = sample, .packed_out = true, .plain_in = plain}, FromPlain(*plain));
      }
      if (HasFailure()) return;
    }
  }

  void DeployService() {
    v1::DeployRequest request;
    request.set_name("s");
    request.set_source(kPick + std::string(R"(
      return {pick = pick, raise = function(...) error((pick(...))) end})"));
    ASSERT_TRUE(Must(client->Deploy(request)).has_service());
  }

  // Gives the job's id, or nothing if the plain form was refused.
  std::optional<std::string> Submit(const v1::ScriptRequest& request) {
    const auto reply = client->Submit(request);
    if (reply.ok()) return reply->id();
    EXPECT_EQ(Refusal(reply.status()), kRefused);
    return std::nullopt;
  }

  template <typename Request>
  static Request About(const std::string& id, bool packed) {
    Request request;
    request.set_id(id);
    request.set_packed(packed);
    return request;
  }
};

TEST_F(Rpc, EvalResults) {
  Check(
      [&](const Cargo& cargo) { return ResultOf(client->Eval(cargo.Script("return pick(...)"))); });
}

TEST_F(Rpc, EvalEmits) {
  Check([&](const Cargo& cargo) {
    const auto reply = client->Eval(cargo.Script("script.emit(pick(...))"));
    if (!reply.ok()) return Refusal(reply.status());
    return reply->has_error() ? Refusal(reply->error()) : ValueOf(reply->emitted().at(0));
  });
}

TEST_F(Rpc, EvalErrors) {
  Check(
      [&](const Cargo& cargo) { return RaisedBy(client->Eval(cargo.Script("error(pick(...))"))); },
      Otherwise::kPacks, IsTable);
}

TEST_F(Rpc, RunResultsAndEmits) {
  for (const char* code : {"return pick(...)", "script.emit(pick(...))"}) {
    Check([&](const Cargo& cargo) {
      std::string arrived;
      const absl::Status status = client->Run(cargo.Script(code), [&](const auto& event) {
        if (event.has_emitted()) arrived = ValueOf(event.emitted());
        if (event.has_finished() && arrived.empty()) arrived = ResultOf(event.finished());
        return absl::OkStatus();
      });
      return status.ok() ? arrived : Refusal(status);
    });
  }
}

TEST_F(Rpc, CallResultsAndErrors) {
  DeployService();
  Check([&](const Cargo& cargo) { return ResultOf(client->Call(cargo.Call("pick"))); });
  Check([&](const Cargo& cargo) { return RaisedBy(client->Call(cargo.Call("raise"))); },
        Otherwise::kPacks, IsTable);
}

TEST_F(Rpc, CallStreamResults) {
  DeployService();
  const auto stream = client->OpenCallStream();
  Check([&](const Cargo& cargo) {
    v1::CallStreamRequest batch;
    *batch.add_calls() = cargo.Call("pick");
    v1::CallStreamResponse reply;
    if (!stream->Write(batch) || !stream->Read(reply)) return std::string("the stream has ended");
    const v1::CallResponse& answer = reply.answers().at(0);
    if (!answer.has_refusal()) return ResultOf(answer);
    return Refusal({absl::StatusCode{answer.refusal().code()}, answer.refusal().message()});
  });
}

TEST_F(Rpc, DeployArguments) {
  Check([&](const Cargo& cargo) {
    auto request = cargo.Arguments<v1::DeployRequest>();
    request.set_name("s");
    request.set_source(kPick +
                       std::string("local v = pick(...) return {v = function() return v end}"));
    if (const auto reply = client->Deploy(request); !reply.ok()) return Refusal(reply.status());
    return ResultOf(client->Call(cargo.Call("v")));
  });
}

TEST_F(Rpc, JobResultsAlsoAfterARestart) {
  std::vector<std::optional<std::string>> ids;
  Check([&](const Cargo& cargo) {
    const auto& id = ids.emplace_back(Submit(cargo.Script("return pick(...)")));
    return id ? ResultOf(client->Wait(About<v1::WaitRequest>(*id, cargo.packed_out))) : kRefused;
  });
  RestartDaemon();
  size_t next = 0;
  Check([&](const Cargo& cargo) {
    const auto& id = ids.at(next++);
    return id ? ResultOf(client->Get(About<v1::GetRequest>(*id, cargo.packed_out))) : kRefused;
  });
}

TEST_F(Rpc, JobEmitsAndErrors) {
  const auto trip = [&](const Cargo& cargo) {
    const auto id = Submit(cargo.Script("local v = pick(...) script.emit(v) error(v)"));
    std::string emitted = kRefused;
    if (!id) return emitted;
    const absl::Status status =
        client->Watch(About<v1::WatchRequest>(*id, cargo.packed_out), [&](const auto& event) {
          if (event.has_emitted()) emitted = ValueOf(event.emitted());
          if (event.has_finished() && cargo.sample.tree.is_table()) {
            EXPECT_EQ(ValueOf(event.finished().error()), emitted);
          }
          return absl::OkStatus();
        });
    return status.ok() ? emitted : status.ToString();
  };
  Check(trip, Otherwise::kPacks);
}

TEST_F(Rpc, SendAndReceive) {
  const auto trip = [&](const Cargo& cargo) {
    v1::SendRequest send;
    send.set_channel("in");
    if (cargo.plain_in) {
      *send.mutable_value() = *cargo.plain_in;
    } else {
      send.set_packed_value(cargo.sample.packed);
    }
    if (const absl::Status status = client->Send(send); !status.ok()) return Refusal(status);
    EXPECT_EQ(Eval("channel.open('out'):send((channel.open('in'):recv()))"), "\x90");

    v1::ReceiveRequest receive;
    receive.set_channel("out");
    receive.set_packed(cargo.packed_out);
    const auto reply = client->Receive(receive);
    if (reply.ok()) return ValueOf(*reply);
    // The value must have stayed in the channel.
    receive.set_packed(true);
    EXPECT_EQ(ValueOf(Must(client->Receive(receive))), "packed " + Describe(cargo.sample.tree));
    return Refusal(reply.status(), absl::StatusCode::kFailedPrecondition);
  };
  Check(trip, Otherwise::kRefuses, IsNotNull);
}

// A fault that the way out undoes would pass the tests above.
TEST_F(Rpc, LuaGetsWhatItWouldHaveMadeItself) {
  for (const Sample& sample : samples) {
    const Cargo cargo = {.sample = sample, .packed_out = true, .packed_in = true};
    const auto reply = client->Eval(cargo.Script(R"(
      local function differs(got, made)
        if made == nil or made == json.null then return got ~= nil and got ~= json.null end
        if type(got) ~= "table" or type(made) ~= "table" then
          return type(got) ~= type(made) or ("%q"):format(got) ~= ("%q"):format(made)
        end
        for key in pairs(got) do if differs(got[key], made[key]) then return true end end
        for key in pairs(made) do if got[key] == nil then return true end end
        return false
      end
      return differs(..., pick(nil, )" + std::to_string(sample.seed) +
                                                 "))"));
    EXPECT_EQ(ResultOf(reply), "packed false") << "seed " << sample.seed;
  }
}

}  // namespace
}  // namespace luad::test

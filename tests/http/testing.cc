#include "tests/http/testing.h"

#include <algorithm>

#include "absl/strings/str_replace.h"

namespace luad::testing {

void Answer(HttpExchange& exchange) {
  const std::string& target = exchange.target;
  const size_t mark = target.find('?');
  const std::string path = target.substr(0, mark);
  const std::string query = mark == std::string::npos ? "" : target.substr(mark + 1);
  if (path == "/echo") {
    std::string echo = exchange.method + ' ' + target + '\n';
    std::ranges::sort(exchange.headers);
    for (const std::string& line : exchange.headers) {
      // Every request has these.
      if (line.starts_with("Host: ") || line == "Accept: */*" || line == "Accept-Encoding: gzip" ||
          line == "User-Agent: luad/" LUAD_VERSION) {
        continue;
      }
      echo += line + '\n';
    }
    exchange.Reply(200, echo + exchange.body);
  } else if (path == "/hang") {
    exchange.AwaitHangUp();
  } else if (path == "/raw") {
    exchange.Write(exchange.body);
    exchange.Close();
  } else if (path == "/bytes") {
    exchange.Reply(200, std::string(std::stoul(query), 'x'));
  } else if (path == "/part") {
    exchange.Write("HTTP/1.1 200 -\r\n\r\n" + std::string(std::stoul(query), 'x'));
    exchange.AwaitHangUp();
  } else if (path.size() == 4 && std::isdigit(path[1]) != 0) {
    exchange.Reply(std::stoi(path.substr(1)), "moved", {"Location: " + query});
  } else {
    exchange.Reply(200, target);
  }
}

std::shared_ptr<Run> HttpTest::Launch(const std::string& source, ScriptSpec spec) {
  if (!options.http) options.http = HttpClient::Create(http).value();
  spec.source = fmt::format(
      "local url, other = '{}', '{}' "
      "local function try(...) "
      "  local ok, response, reason = pcall(...) "
      "  if not ok then print('raised: ' .. response) "
      "  elseif response then print(response.status .. ' ' .. response.body) "
      "  else print('failed: ' .. reason) end "
      "end {}",
      server.Url(), other.Url(), source);
  return Start(std::move(spec));
}

std::string HttpTest::Eval(const std::string& source, ScriptSpec spec) {
  return absl::StrReplaceAll(Launch(source, std::move(spec))->transcript(),
                             {{fmt::format(":{}", server.port()), ":SERVER"},
                              {fmt::format(":{}", other.port()), ":OTHER"}});
}

}  // namespace luad::testing

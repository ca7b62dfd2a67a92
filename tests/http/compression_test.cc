// Compressed responses.

#include <zlib.h>

#include <random>

#include "tests/http/testing.h"

namespace luad::testing {
namespace {

constexpr int kGzip = MAX_WBITS + 16;
constexpr int kZlib = MAX_WBITS;

std::string Compress(std::string plain, int format = kGzip) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, format, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
  std::string packed(plain.size() + plain.size() / 4 + 64, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

class HttpCompression : public HttpTest {
 protected:
  HttpCompression() { Allow(packer.address()); }

  // The transcript of `source`, in which `packed` is a URL that answers with these.
  std::string Serve(const std::string& coding, std::string content,
                    const std::string& source = "try(http.get, packed)", ScriptSpec spec = {}) {
    {
      const std::lock_guard lock(mutex);
      header = "Content-Encoding: " + coding;
      body = std::move(content);
    }
    return Eval("local packed = '" + packer.Url() + "' " + source, std::move(spec));
  }

  std::string Failed(const std::string& reason) const {
    return "failed: " + packer.Url() + ": the response" + reason + '\n';
  }

  std::mutex mutex;
  std::string header;
  std::string body;
  HttpServer packer{[this](HttpExchange& exchange) {
    const std::lock_guard lock(mutex);
    exchange.Reply(200, body, {header});
  }};
};

TEST_F(HttpCompression, GzipAndDeflateAreUndone) {
  EXPECT_EQ(Serve("GZip", Compress("hello")), "200 hello\n");
  EXPECT_EQ(Serve("x-gzip", Compress("hel") + Compress("") + Compress("lo")), "200 hello\n");
  EXPECT_EQ(Serve("deflate", Compress("hello", kZlib)), "200 hello\n");
  EXPECT_EQ(Serve("identity", "hello"), "200 hello\n");
  EXPECT_EQ(Serve("gzip", Compress("")), "200 \n");
  EXPECT_EQ(Serve("gzip", ""), "200 \n");
  EXPECT_EQ(Serve("br", "hello", "try(http.request, {url = packed, method = 'HEAD'})"), "200 \n");
}

TEST_F(HttpCompression, ABodyOfManyStepsComesOutWhole) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must be repeatable.
  std::string plain;
  while (plain.size() < 500 * kKiB) {
    plain.append(random() % 1000 == 0 ? 1000 : 1, static_cast<char>('a' + random() % 26));
  }
  EXPECT_TRUE(Serve("gzip", Compress(plain)) == "200 " + plain + '\n');
}

TEST_F(HttpCompression, ADamagedBodyIsAReason) {
  const std::string whole = Compress("hello, hello, hello");
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_EQ(Serve("gzip", whole.substr(0, size)), Failed("'s body is compressed, and cut short"));
  }
  EXPECT_THAT(
      Eval(R"(try(http.post, url .. "/raw", "HTTP/1.1 200 -\r\nContent-Encoding: gzip\r\n\r\n"))"),
      HasSubstr("cut short"));
  std::string bad_checksum = whole;
  ++bad_checksum[whole.size() - 8];
  for (const std::string& content : {bad_checksum, whole + "more", std::string("hello")}) {
    EXPECT_EQ(Serve("gzip", content), Failed("'s body is compressed, and corrupt"));
  }
}

TEST_F(HttpCompression, OtherEncodingsAreAReason) {
  for (const char* coding : {"br", "zstd", "gzip, gzip"}) {
    EXPECT_EQ(Serve(coding, Compress(Compress("hello"))),
              Failed(" has a content-encoding other than gzip or deflate"));
  }
  EXPECT_THAT(Eval(R"(try(http.post, url .. "/raw",
    "HTTP/1.1 200 -\r\nTransfer-Encoding: gzip, chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"))"),
              HasSubstr("the response has a transfer-encoding other than chunked"));
}

TEST_F(HttpCompression, IsOfferedExceptForARange) {
  const HttpServer teller([](HttpExchange& exchange) {
    exchange.Reply(200, exchange.Header("Accept-Encoding").value_or("nothing"));
  });
  Allow(teller.address());
  EXPECT_EQ(Eval(fmt::format("try(http.get, '{0}') "
                             "try(http.get, '{0}', {{headers = {{Range = 'bytes=1-'}}}})",
                             teller.Url())),
            "200 gzip\n200 nothing\n");
}

TEST_F(HttpCompression, TheLimitAppliesToWhatComesOut) {
  http.limits.body_bytes = kMiB;
  EXPECT_EQ(Serve("gzip", Compress(std::string(kMiB, 'z')),
                  "print(http.get(packed).body == ('z'):rep(1 << 20))"),
            "true\n");
  EXPECT_EQ(Serve("gzip", Compress(std::string(kMiB + 1, 'z'))),
            Failed("'s body is past the limit of 1 MiB"));
}

TEST_F(HttpCompression, ItsMemoryIsTheScripts) {
  ScriptSpec spec;
  spec.limits.memory_bytes = 2 * kMiB;
  EXPECT_EQ(Serve("gzip", Compress(std::string(8 * kMiB, 'z')), "pcall(http.get, packed)", spec),
            "memory: the script passed its memory limit of 2 MiB");
}

// Members that hold nothing take time, but no memory.
TEST_F(HttpCompression, ItsTimeIsTheScripts) {
  const std::string empty = Compress("");
  std::string content;
  while (content.size() < 15 * kMiB) content += empty;
  ScriptSpec spec;
  spec.limits.cpu = std::chrono::milliseconds(20);
  EXPECT_THAT(Serve("gzip", content, "for _ = 1, 20 do http.get(packed) end", spec),
              ::testing::StartsWith("cpu: "));
}

}  // namespace
}  // namespace luad::testing

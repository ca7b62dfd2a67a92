// The rules and the URL parser alone. Nothing here makes a request.

#include "runtime/http/rules.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace luad::http {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

// "yes", or why not.
std::string Verdict(const char* rule, std::string_view text, const char* name_space = "default") {
  const absl::StatusOr<Url> url = Url::Parse(text);
  const std::vector rules = {ParseHttpRule(rule).value()};
  const absl::Status status =
      url.ok() ? CheckAllowed(rules, name_space, url->origin()) : url.status();
  return status.ok() ? "yes" : std::string(status.message());
}

TEST(HttpRules, AreParsed) {
  EXPECT_EQ(*ParseHttpRule("API.Example.com"), (HttpRule{"default", "api.example.com", {}}));
  EXPECT_EQ(*ParseHttpRule("shop=db_1:8080"), (HttpRule{"shop", "db_1", 8080}));
  EXPECT_EQ(*ParseHttpRule("[::1]"), (HttpRule{"default", "[::1]", {}}));
  EXPECT_EQ(*ParseHttpRule("a=[2001:DB8:0:0::1]:65535"), (HttpRule{"a", "[2001:db8::1]", 65535}));
}

TEST(HttpRules, SayWhatIsWrong) {
  for (const auto& [text, reason] :
       std::vector<std::pair<const char*, const char*>>{{"https://example.com", "not a URL"},
                                                        {"example.com/v1?a=b", "not a URL"},
                                                        {"me@example.com", "not a URL"},
                                                        {"192.0.2.0/24", "a range of addresses"},
                                                        {"*.example.com", "wildcard"},
                                                        {"=example.com", "a namespace"},
                                                        {"::1", "in brackets"},
                                                        {"example.com:", "a port from 1"},
                                                        {"example.com:0", "a port from 1"},
                                                        {"example.com:+80", "a port from 1"},
                                                        {"example.com:65536", "a port from 1"},
                                                        {"", "where HOST is"},
                                                        {"shop=", "where HOST is"},
                                                        {":80", "where HOST is"},
                                                        {"a=b=c", "where HOST is"},
                                                        {"a.example,b.example", "where HOST is"},
                                                        {"[::1", "where HOST is"},
                                                        {"[fe80::1%25eth0]", "where HOST is"},
                                                        {"bücher.example", "where HOST is"}}) {
    EXPECT_THAT(std::string(ParseHttpRule(text).status().message()), HasSubstr(reason)) << text;
  }
}

TEST(HttpRules, WithoutAPortAllow80And443) {
  EXPECT_EQ(Verdict("example.com", "http://example.com"), "yes");
  EXPECT_EQ(Verdict("example.com", "HTTPS://EXAMPLE.com/a?b#c"), "yes");
  EXPECT_EQ(
      Verdict("example.com", "http://example.com:8080"),
      "http://example.com:8080 is not allowed; start luad with --allow-http example.com:8080");
  EXPECT_EQ(Verdict("example.com:443", "http://example.com"),
            "http://example.com is not allowed; start luad with --allow-http example.com");
}

TEST(HttpRules, HoldForOneNamespace) {
  EXPECT_EQ(Verdict("shop=example.com", "https://example.com", "shop"), "yes");
  EXPECT_THAT(Verdict("shop=example.com", "https://example.com"), HasSubstr("is not allowed"));
  EXPECT_THAT(Verdict("example.com", "https://example.com", "shop"),
              HasSubstr("--allow-http shop=example.com"));
}

TEST(HttpRules, SeeTheHostThatWouldBeReached) {
  for (const char* url : {"http://example.com@other.example/", "http://other.example#@example.com/",
                          "http://other.example?@example.com", "http://other.example/example.com",
                          "http://example.com:80@other.example/", "http://%6fther.example/",
                          "http://example.com\\@other.example/"}) {
    EXPECT_THAT(Verdict("example.com", url), StartsWith("http://other.example is not")) << url;
  }
  for (const char* url : {"http://example.com.other.example/", "http://www.example.com/",
                          "http://anexample.com/", "http://example.com./"}) {
    EXPECT_THAT(Verdict("example.com", url), HasSubstr("is not allowed")) << url;
  }
  EXPECT_EQ(Verdict("192.0.2.1", "http://0xc0.0.513/"), "yes");
  EXPECT_EQ(Verdict("[::1]:81", "http://[0:0:0:0:0:0:0:1]:81/"), "yes");
}

TEST(HttpUrl, IsRefusedWithoutBeingRepeated) {
  for (const auto& [text, reason] : std::vector<std::pair<const char*, const char*>>{
           {"example.com/hunter2", "must start with http://"},
           {"file:///hunter2", "must start with http://"},
           {"gopher://example.com/hunter2", "must start with http://"},
           {"http://", "malformed"},
           {"http://me:hunter2/x@example.com/", "malformed"},
           {"http://example.com:99999/hunter2", "malformed"},
           {"http://example.com:0/hunter2", "ort"},
           {"http://hunter2ü.example/", "host"},
           {"http://[fe80::1%25hunter2]/", "zone"}}) {
    const std::string verdict = Verdict("example.com", text);
    EXPECT_THAT(verdict, HasSubstr(reason)) << text;
    EXPECT_THAT(verdict, Not(HasSubstr("hunter2")));
  }
}

TEST(HttpUrl, FollowsOnlyToHttpAndHttps) {
  const Url url = Url::Parse("https://example.com:8443/a/b").value();
  EXPECT_EQ(url.Follow("../c d")->origin().ToString(), "https://example.com:8443");
  EXPECT_EQ(url.Follow("//other.example/")->origin().ToString(), "https://other.example");
  EXPECT_EQ(url.Follow("http://[::1]")->origin().ToString(), "http://[::1]");
  for (const char* location : {"file:///a", "ftp://example.com/", "x://example.com/"}) {
    EXPECT_THAT(std::string(url.Follow(location).status().message()), HasSubstr("http://"));
  }
}

}  // namespace
}  // namespace luad::http

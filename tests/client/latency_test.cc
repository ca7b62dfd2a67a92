#include <algorithm>
#include <vector>

#include "client/latency_histogram.h"
#include "tests/client/testing.h"

namespace luad::client {
namespace {

using std::chrono::nanoseconds;

TEST(LatencyHistogram, HoldsTheExtremes) {
  LatencyHistogram histogram;
  EXPECT_EQ(histogram.Quantile(500), nanoseconds(0));
  histogram.Add(nanoseconds(-1));
  histogram.Add(nanoseconds::max());
  EXPECT_EQ(histogram.Quantile(500), nanoseconds(0));
  EXPECT_EQ(histogram.Quantile(1000), nanoseconds::max());
}

TEST(LatencyHistogram, QuantilesAreWithinOnePercentAndNeverLow) {
  Random random;
  LatencyHistogram histogram;
  std::vector<int64_t> all(10'000);
  for (int64_t& latency : all) {
    latency = static_cast<int64_t>(random.Bits() >> (20 + random.Below(44)));
    histogram.Add(nanoseconds(latency));
  }
  std::ranges::sort(all);
  for (unsigned thousandths = 1; thousandths <= 1000; ++thousandths) {
    const int64_t exact = all[thousandths * 10 - 1];
    EXPECT_GE(histogram.Quantile(thousandths).count(), exact);
    EXPECT_LE(histogram.Quantile(thousandths).count(), exact + exact / 100);
  }
  EXPECT_EQ(histogram.Quantile(1000).count(), all.back());
}

}  // namespace
}  // namespace luad::client

#include "base/result.h"

#include <gtest/gtest.h>

namespace norn {
namespace {

TEST(Result, AnEmptyOptionalIsAValue) {
  Result<std::optional<int>> result = std::nullopt;
  ASSERT_TRUE(result.ok());
  EXPECT_FALSE(result.value().has_value());
}

TEST(Result, TryPassesOnTheValueOrTheError) {
  const auto doubled = [](Result<int> input) -> Result<long> { return 2 * TRY(input); };
  EXPECT_EQ(doubled(4).value(), 8);
  EXPECT_TRUE(doubled(Errno{EBADF}).is(EBADF));
}

}  // namespace
}  // namespace norn

#include <catch2/catch.hpp>

#include "xir/llvm/backend.h"

TEST_CASE("a build without LLVM says how to get it") {
  CHECK_FALSE(xir::backend::available());
  CHECK_THROWS_WITH(xir::backend::toSpirv(""), Catch::Contains("XIR_WITH_LLVM"));
  CHECK_THROWS_WITH(xir::backend::toPtx(""), Catch::Contains("XIR_WITH_LLVM"));
}

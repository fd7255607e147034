// Whether two compilations of one program give the same outputs, but for rounding.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xirrt/session.h"

namespace xirrt {

class Agreement {
 public:
  /// Takes the outputs of a session that has run.
  Agreement(Session& reference, std::optional<double> tolerance);

  /// The first item of the session's outputs that disagrees, in words.
  std::optional<std::string> faultIn(Session& session) const;

  /// As `faultIn`, but a very few items may disagree, and are then left out of later comparisons. Those are
  /// where rounding decides a near tie, such as between two scores for the greatest.
  std::optional<std::string> excuseTiesIn(Session& session);

 private:
  struct Output {
    std::string name;
    Array items;
    double tolerance = 0, rms = 0;
    std::vector<int64_t> excused;  ///< In order.

    std::vector<int64_t> differences(const Array& got, size_t most) const;
    std::string describe(const Array& got, int64_t item) const;
  };

  std::vector<Output> outputs_;
};

}  // namespace xirrt

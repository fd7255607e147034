// The constants of the elementary functions, for each format. lib/math/coefficients.sollya prints the tables.
//
// - `kLn2`, `kHalfPi` and `kTwelfth` are sums of pieces. The first piece of ln 2 times any exponent is exact.
// - `kTurnsPerRadian` is 1 / 2π in words, from its whole part on.
// - The polynomials are minimax fits of relative error among coefficients of their format (Sollya's
// `fpminimax`),
//   lowest degree first. Each is the P of one line:
//
//     kWideExp   e^r = 1 + r + r² P(r)                  |r| ≤ ln 2
//     kExp       the same                               |r| ≤ 0.35
//     kLog       ln(1 + f) = f + f² P(f)                √½ ≤ 1 + f ≤ √2
//     kAtanh     2 atanh(u / 2) = u + u³/12 + u⁵ P(u²)  |u| ≤ 0.3432
//     kSin       sin r = r + r³ P(r²)                   |r| ≤ 0.793
//     kCos       cos r = 1 - r²/2 + r⁴ P(r²)            |r| ≤ 0.793
#pragma once

#include <array>
#include <cstdint>

namespace xir::math {

template <class Real>
struct Constants;

template <>
struct Constants<float> {
  using Word = uint32_t;
  /// Beyond ± this, e^x is zero or infinite.
  static constexpr float kExpLimit = 105;
  /// Up to here, three pieces of π/2 reduce an angle well, and the quadrant is near enough for `kSin` and
  /// `kCos`.
  static constexpr float kAngleLimit = 0x1p16F;

  static constexpr std::array kLn2 = {0x1.62e4p-1F, 0x1.7f7d1cp-20F};
  static constexpr std::array kHalfPi = {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
  static constexpr std::array kTwelfth = {0x1.555556p-4F, -0x1.555556p-29F};
  /// Within 2^-26.
  static constexpr std::array kWideExp = {0x1.00000cp-1F, 0x1.555512p-3F,  0x1.5549e2p-5F,
                                          0x1.112734p-7F, 0x1.71c2cep-10F, 0x1.9ba578p-13F};
  /// Within 2^-28.
  static constexpr std::array kExp = {0x1.fffffap-2F, 0x1.55548ap-3F, 0x1.555a12p-5F, 0x1.123f78p-7F,
                                      0x1.696e34p-10F};
  /// Within 2^-27.
  static constexpr std::array kLog = {-0x1.fffff8p-2F, 0x1.55555p-2F,   -0x1.000432p-2F,
                                      0x1.99a416p-3F,  -0x1.5425bap-3F, 0x1.226e72p-3F,
                                      -0x1.0f40c2p-3F, 0x1.085d96p-3F,  -0x1.38378cp-4F};
  /// Within 2^-36.
  static constexpr std::array kAtanh = {0x1.999ap-7F, 0x1.24528p-9F, 0x1.dfa11ep-12F};
  /// Within 2^-27.
  static constexpr std::array kSin = {-0x1.555544p-3F, 0x1.1106cap-7F, -0x1.991e2p-13F};
  /// Within 2^-32.
  static constexpr std::array kCos = {0x1.55554ap-5F, -0x1.6c0c16p-10F, 0x1.99df5p-16F};
  static constexpr auto kTurnsPerRadian = std::to_array<Word>(
      {0U, 683565275U, 2475754826U, 2131351028U, 2102212464U, 920167782U, 1326507024U, 2140428522U});
};

template <>
struct Constants<double> {
  using Word = uint64_t;
  static constexpr double kExpLimit = 746;
  static constexpr double kAngleLimit = 0x1p40;

  static constexpr std::array kLn2 = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
  static constexpr std::array kHalfPi = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  static constexpr std::array kTwelfth = {0x1.5555555555555p-4, 0x1.5555555555555p-58};
  /// Within 2^-56.
  static constexpr std::array kWideExp = {0x1.ffffffffffff3p-2,  0x1.55555555555b6p-3,  0x1.5555555556948p-5,
                                          0x1.111111110831ap-7,  0x1.6c16c169c0accp-10, 0x1.a01a01b220b95p-13,
                                          0x1.a01a0581261ep-16,  0x1.71de2a141be9ep-19, 0x1.27e1ca742fef2p-22,
                                          0x1.ae71234bf9e81p-26, 0x1.217a70d119c73p-29, 0x1.5e7242103514p-33};
  /// Within 2^-57.
  static constexpr std::array kExp = {0x1.000000000000bp-1,  0x1.55555555554f5p-3,  0x1.5555555550076p-5,
                                      0x1.111111112879p-7,   0x1.6c16c185ea6fap-10, 0x1.a01a012912cf5p-13,
                                      0x1.a019954387209p-16, 0x1.71df220641f19p-19, 0x1.28b1eaad05a1cp-22,
                                      0x1.ad8e6793ed88fp-26};
  /// Within 2^-56.
  static constexpr std::array kLog = {
      -0x1.0000000000003p-1, 0x1.555555555551bp-2, -0x1.fffffffffded9p-3, 0x1.99999999a1a1cp-3,
      -0x1.55555556e2dbcp-3, 0x1.249249223837p-3,  -0x1.fffffef659558p-4, 0x1.c71c71dde4201p-4,
      -0x1.9999c9195a22ap-4, 0x1.745d447ae910fp-4, -0x1.5550726d3ad28p-4, 0x1.3b0ad3f0626e5p-4,
      -0x1.24dc7043358c1p-4, 0x1.11d7c210142bdp-4, -0x1.fb6b1be654a7ap-5, 0x1.cfba05756ba5p-5,
      -0x1.d16de7a24045fp-5, 0x1.0b5696323c875p-4, -0x1.eb127d6f4a306p-5, 0x1.ab83cab252732p-6};
  /// Within 2^-66.
  static constexpr std::array kAtanh = {0x1.9999999999b3p-7,   0x1.2492492457d62p-9,  0x1.c71c722d673p-12,
                                        0x1.745ce9e27fce6p-14, 0x1.3b1eec5023488p-16, 0x1.0f7fe08912b47p-18,
                                        0x1.0e431a3cc373dp-20};
  /// Within 2^-57.
  static constexpr std::array kSin = {-0x1.5555555555547p-3, 0x1.111111110f57cp-7,   -0x1.a01a019baf54ep-13,
                                      0x1.71de3520df8c7p-19, -0x1.ae5e21329fae7p-26, 0x1.5d7ebc13ba7a2p-33};
  /// Within 2^-63.
  static constexpr std::array kCos = {0x1.5555555555549p-5,   -0x1.6c16c16c14bf9p-10, 0x1.a01a019c2bcdcp-16,
                                      -0x1.27e4f7ab572cap-22, 0x1.1ee9acc1cce99p-29,  -0x1.8f8e63f9d171ep-37};
  static constexpr auto kTurnsPerRadian = std::to_array<Word>({0U,
                                                               2935890503282001226U,
                                                               9154082963658192752U,
                                                               3952090531849364496U,
                                                               9193070505571053912U,
                                                               7910884519577875640U,
                                                               113236205062349959U,
                                                               4577762542105553359U,
                                                               13411875259589513505U,
                                                               4208363204685324176U,
                                                               5648769086999809661U,
                                                               2819561105158720014U,
                                                               14410997638931506691U,
                                                               18143811452576897863U,
                                                               15802462262049030765U,
                                                               15263138777117751947U,
                                                               6722166367014452318U,
                                                               14934444879404901562U,
                                                               11168601535743743810U,
                                                               1549462648408431338U});
};

}  // namespace xir::math

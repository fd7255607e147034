#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "meanings.h"

namespace xir::xetal {
namespace {

Object firstArgument(const Call& call) { return call.arguments.front(); }
Object lastArgument(const Call& call) { return call.arguments.back(); }
Object pi(const Call& call) { return reals(call.graph, {&std::numbers::pi, 1}, true); }
Object panic(const Call& call) { call.evaluator.panic(*call.arguments[0].text); }
Object commute(const Call& call) {
  return call.evaluator.call(call.function(0), {call.arguments[2], call.arguments[1]});
}

Object compose(const Call& call) {
  return call.evaluator.call(call.function(1), {call.evaluator.call(call.function(0), {call.arguments[2]})});
}

using enum Trait;

// An operator's first parameter is the operand nearest to it.
// clang-format off
constexpr auto kPrimitives = std::to_array<Primitive>({
    {"+",         "nnn",           dyadic,        Itemwise, Fn::Add},
    {"-",         "nnn",           dyadic,        Itemwise, Fn::Sub},
    {"*",         "nnn",           dyadic,        Itemwise, Fn::Mul},
    {"/",         "nnF",           divide,        Itemwise},
    {"^",         "nnn",           toPower,         Itemwise},
    {"m_ax",      "nnn",           dyadic,        Itemwise, Fn::Max},
    {"m_in",      "nnn",           dyadic,        Itemwise, Fn::Min},
    {"d_iv",      "III",           dyadic,        Itemwise, Fn::Idiv},
    {"m_od",      "III",           dyadic,        Itemwise, Fn::Mod},
    {"=",         "aaI",           dyadic,        Itemwise, Fn::Eq},
    {"!=",        "aaI",           dyadic,        Itemwise, Fn::Ne},
    {"<",         "aaI",           dyadic,        Itemwise, Fn::Lt},
    {"<=",        "aaI",           dyadic,        Itemwise, Fn::Le},
    {">",         "aaI",           dyadic,        Itemwise, Fn::Gt},
    {">=",        "aaI",           dyadic,        Itemwise, Fn::Ge},
    {"&",         "III",           logic,         Itemwise, Fn::And},
    {"|",         "III",           logic,         Itemwise, Fn::Or},
    {"n_ot",      "II",            logic,         Itemwise, Fn::Not},
    {"n_eg",      "nn",            monadic,       Itemwise, Fn::Neg},
    {"a_bs",      "nn",            monadic,       Itemwise, Fn::Abs},
    {"e_xp",      "nF",            monadic,       Itemwise, Fn::Exp},
    {"l_og",      "nF",            monadic,       Itemwise, Fn::Log},
    {"s_in",      "nF",            monadic,       Itemwise, Fn::Sin},
    {"c_os",      "nF",            monadic,       Itemwise, Fn::Cos},
    {"s_qrt",     "nF",            monadic,       Itemwise, Fn::Sqrt},
    {"f_loat",    "nF",            toFloat,       Itemwise},
    {"f_loor",    "nI",            roundDown,     Itemwise},
    {"c_eiling",  "nI",            roundUp,       Itemwise},
    {"p_i",       "UF",            pi},

    {"s_hape",    "aI",            shapeOf},
    {"t_ally",    "aI",            tally},
    {"r_ange",    "II",            range},
    {"o_ffsets",  "II",            offsets},
    {"r_eshape",  "Iaa",           reshapeTo},
    {"r_avel",    "aa",            flatten},
    {"f_irst",    "aa",            first,         TakesAxes},
    {"t_ake",     "Iaa",           take,          TakesAxes},
    {"d_rop",     "Iaa",           drop,          TakesAxes},
    {"c_at",      "aaa",           catenate,      TakesAxes},
    {"s_elect",   "Iaa",           selectCells,   TakesAxes},
    {"o_-",       "Iaa",           rotate,        TakesAxes},
    {"r_ev",      "aa",            reverse,       TakesAxes},
    {"o_\\",      "aa",            flipAxes,      TakesAxes},
    {"t_ranspose", "Iaa",          permuteAxes},

    {"m_atch",    "aaI",           match},
    {"m_ember?",  "aaI",           member},
    {"i_ndexOf",  "aaI",           indexOf},
    {"w_here",    "II",            where},
    {"u_nique",   "aa",            unique},
    {"r_eplicate", "Iaa",          replicate},

    {"r_/",       "(aaa)aa",       fold,          TakesAxes},
    {"i_nner",    "(abc)(ccc)abc", inner},
    {"t_able",    "(abc)abc",      table},
    {"e_ach",     "(ab)ab",        each},
    {"p_ower",    "(aa)Iaa",       power},
    {"c_ompose",  "(ab)(bc)ac",    compose},
    {"s_wap",     "(abc)bac",      commute},
    {"i_d",       "aa",            firstArgument},
    {"l_eft",     "aba",           firstArgument},
    {"r_ight",    "abb",           lastArgument},

    {"[]N_GET",   "CC",            fileText},
    {"n_umbers",  "CF",            numbersIn},
    {"[]P_ANIC",  "Ca",            panic},
});
// clang-format on

constexpr auto kOutsideSubset = std::to_array<std::string_view>(
    {"s_\\", "s_ort", "g_rade", "a_tan", "e_q~", "e_ncode", "d_ecode", "e_nclose", "d_isclose", "d_isplay",
     "m_ap", "p_artition", "f_ormat", "p_rint!", "r_oll!"});

}  // namespace

const Primitive* findPrimitive(std::string_view name) {
  const auto found = std::ranges::find(kPrimitives, name, &Primitive::name);
  return found == kPrimitives.end() ? nullptr : &*found;
}

std::vector<std::string_view> primitiveNames() {
  std::vector<std::string_view> names;
  for (const Primitive& primitive : kPrimitives)
    if (primitive.name.find('_') != std::string_view::npos) names.push_back(primitive.name);
  return names;
}

int arityOf(const Primitive& primitive) {
  int types = 0;
  for (std::string_view rest = primitive.signature; !rest.empty(); ++types)
    rest.remove_prefix(rest[0] == '(' ? rest.find(')') + 1 : 1);
  return types - 1;
}

bool isOutsideSubset(std::string_view name) {
  return name.starts_with("[]") || std::ranges::count(kOutsideSubset, name) > 0;
}

ValueId Call::list(size_t i) const {
  const ValueId id = array(i);
  return graph.rank(id) == 0 ? ravel(graph, id) : id;
}

std::vector<int> Call::axes(int rank) const {
  std::vector<int> axes;
  for (const char digit : self.axes.empty() ? "1" : self.axes) {
    if (digit - '0' > std::max(rank, 1))
      graph.fail(fmt::format("there is no axis {}, since the rank is {}", digit, rank));
    axes.push_back(digit - '1');
  }
  return axes;
}

int Call::axis(int rank) const {
  if (self.axes.size() > 1)
    graph.fail(fmt::format("the subscript must be one axis, not {}", self.axes.size()));
  return axes(rank)[0];
}

}  // namespace xir::xetal

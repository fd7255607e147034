// A device's speed drifts with its clock and its other work, so a candidate is timed in turns with the plain
// target, and only the ratios of neighbouring turns count.
#include "xirrt/tuner.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "agreement.h"

namespace xirrt {
namespace {

/// A winner saves this share of the time in three quarters of the turns of each race.
constexpr double kMargin = 0.03;
constexpr int kRaces = 2;
constexpr size_t kFewestTurns = 3, kMostTurns = 15;
constexpr double kSecondsPerTurn = 0.004, kSecondsPerRace = 1;
constexpr double kMostRunsPerTurn = 200;

/// The seconds in one run: on the host's clock, and in each value's kernels if the session profiles.
struct Turn {
  double whole = 0;
  std::map<std::string, double> byValue;
};

Turn takeTurn(Session& session, int64_t runs) {
  Turn turn;
  const auto count = [&](double sign) {
    for (const LaunchTime& time : session.report().times)
      turn.byValue[time.launch->value] += sign * time.seconds / static_cast<double>(runs);
  };
  count(-1);
  const auto start = std::chrono::steady_clock::now();
  session.run(runs);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  turn.whole = elapsed.count() / static_cast<double>(runs);
  count(1);
  return turn;
}

struct Pair {
  Turn plain, candidate;
};

std::vector<Pair> race(Session& plain, Session& candidate) {
  const double slower = std::max(takeTurn(plain, 1).whole, takeTurn(candidate, 1).whole);
  const auto runs = static_cast<int64_t>(std::clamp(kSecondsPerTurn / slower, 1.0, kMostRunsPerTurn));
  std::vector<Pair> pairs;
  for (double spent = 0; pairs.size() < (spent < kSecondsPerRace ? kMostTurns : kFewestTurns);) {
    pairs.push_back({takeTurn(plain, runs), takeTurn(candidate, runs)});
    spent += static_cast<double>(runs) * (pairs.back().plain.whole + pairs.back().candidate.whole);
  }
  return pairs;
}

double quantile(std::vector<double> items, double share) {
  std::ranges::sort(items);
  return items[static_cast<size_t>(share * static_cast<double>(items.size()))];
}

/// How one choice fared in a race. The numbers are medians.
struct Result {
  bool won = false;
  double plainSeconds = 0, ratio = 1;
};

Result resultOf(const Candidate& candidate, const Choice& choice, std::span<const Pair> pairs) {
  const auto secondsIn = [&](const Turn& turn) {
    if (candidate.regroups) return turn.whole;
    const auto found = turn.byValue.find(choice.value);
    return found == turn.byValue.end() ? 0 : found->second;
  };
  std::vector<double> plain, ratios;
  for (const Pair& pair : pairs) {
    plain.push_back(secondsIn(pair.plain));
    ratios.push_back(plain.back() > 0 ? secondsIn(pair.candidate) / plain.back() : 1);
  }
  return {quantile(ratios, 0.75) <= 1 - kMargin, quantile(plain, 0.5), quantile(ratios, 0.5)};
}

std::string nameOf(const Candidate& candidate, int number) {
  const Choice& choice = candidate.choices.front();
  return fmt::format("candidate {} (%{}: {})", number, choice.value, fmt::join(choice.settings, ", "));
}

/// Safe between the quotes of a TOML string.
std::string plainText(std::string text) {
  std::erase_if(text, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; });
  return text;
}

class Tuner {
 public:
  Tuner(const std::shared_ptr<const Bundle>& bundle, const Device& device, std::span<const Array> inputs,
        const TuneOptions& options)
      : bundle_(bundle),
        tuning_(*bundle->manifest.tuning),
        device_(device),
        inputs_(inputs),
        options_(options) {}

  Tuned run() {
    Agreement agreement = agreementWithPortable();
    result_.candidates = static_cast<int>(
        std::ranges::count(tuning_.candidates, result_.target,
                           [](const Candidate& candidate) { return candidate.target.name; }));
    // Profiling widens the gaps between launches, so whole runs are timed without it.
    for (const bool regroups : {false, true}) {
      Session plain = open(result_.target, !regroups);
      for (int i = 0; i < std::ssize(tuning_.candidates); ++i) {
        const Candidate& candidate = tuning_.candidates[i];
        if (candidate.target.name == result_.target && candidate.regroups == regroups)
          consider(i, plain, agreement);
      }
    }
    for (const auto& [value, gain] : best_) result_.gains.push_back(gain);
    result_.schedule = schedule();
    return std::move(result_);
  }

 private:
  /// Gives a session that has run once.
  Session open(const std::string& target, bool profile, std::optional<int> candidate = {}) const {
    LoadOptions load = options_.load;
    load.target = target;
    load.profile = profile;
    load.candidate = candidate;
    Session session(bundle_, device_, load);
    for (int i = 0; i < std::ssize(inputs_); ++i) session.bind(i, inputs_[i]);
    session.run();
    return session;
  }

  /// Also settles which target is tuned.
  Agreement agreementWithPortable() {
    Session plain = open(options_.load.target, false);
    result_.target = plain.report().target;
    if (!result_.target.starts_with("nvidia-")) return {plain, options_.tolerance};
    Session portable = open("gpu", false);
    Agreement agreement(portable, options_.tolerance);
    if (const auto fault = agreement.excuseTiesIn(plain)) {
      throw Error(
          fmt::format("the target {} disagrees before any tuning: {}; if that is rounding, raise --tolerance",
                      result_.target, *fault));
    }
    return agreement;
  }

  void consider(int number, Session& plain, const Agreement& agreement) {
    const Candidate& candidate = tuning_.candidates[number];
    try {
      Session session = open(result_.target, !candidate.regroups, number);
      if (const auto fault = agreement.faultIn(session)) throw Error(*fault);
      // One of many candidates wins a race by luck, but hardly two.
      std::vector<Choice> winners = candidate.choices;
      std::vector<Pair> pairs;
      for (int round = 0; round < kRaces && !winners.empty(); ++round) {
        pairs = race(plain, session);
        std::erase_if(winners, [&](const Choice& choice) { return !resultOf(candidate, choice, pairs).won; });
      }
      for (const Choice& choice : winners)
        credit(choice, candidate.regroups, resultOf(candidate, choice, pairs));
    } catch (const Error& fault) {
      result_.dropped.push_back(fmt::format("{}: {}", nameOf(candidate, number), fault.what()));
    }
    if (options_.progress) options_.progress(++done_, result_.candidates);
  }

  void credit(const Choice& choice, bool wholeRun, const Result& result) {
    // All winners for a value are scaled by one measure of the plain time, so that drift cannot rank them.
    const double before =
        plainSeconds_.try_emplace({choice.value, wholeRun}, result.plainSeconds).first->second;
    const Gain gain{choice, before, before * result.ratio, wholeRun};
    Gain& best = best_[choice.value];
    if (gain.before - gain.after >= best.before - best.after) best = gain;
  }

  std::string schedule() const {
    std::map<std::string, std::vector<std::string>> tables;
    for (const Choice& choice : tuning_.given) tables[choice.value] = choice.settings;
    for (const auto& [value, gain] : best_) tables[value] = gain.choice.settings;
    std::string text = fmt::format("# Tuned for {} on the target {}.\ndevice = \"{}\"\n{}",
                                   plainText(bundle_->manifest.source), result_.target,
                                   plainText(device_.name), tuning_.preamble);
    for (const auto& [value, settings] : tables)
      text += fmt::format("\n[kernel.\"{}\"]\n{}\n", plainText(value), fmt::join(settings, "\n"));
    return text;
  }

  const std::shared_ptr<const Bundle>& bundle_;
  const Tuning& tuning_;
  const Device& device_;
  std::span<const Array> inputs_;
  const TuneOptions& options_;
  Tuned result_;
  std::map<std::pair<std::string, bool>, double> plainSeconds_;
  std::map<std::string, Gain> best_;
  int done_ = 0;
};

}  // namespace

Tuned tune(const std::shared_ptr<const Bundle>& bundle, const Device& device, std::span<const Array> inputs,
           const TuneOptions& options) {
  if (!bundle->manifest.tuning) throw Error("the bundle holds no candidates; compile it with --candidates");
  return Tuner(bundle, device, inputs, options).run();
}

}  // namespace xirrt

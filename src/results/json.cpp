#include "results/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "results/describe.h"

namespace norn::results {
namespace {

using End = timeline::Outcome::End;
using Json = nlohmann::ordered_json;

constexpr int kResultsFormat = 1;
constexpr const char* kStatusNames[] = {"in_progress", "completed", "cancelled", "incomplete"};

template <class T, class Convert>
Json array_of(const std::vector<T>& elements, Convert convert) {
  Json array = Json::array();
  for (const T& element : elements) array.push_back(convert(element));
  return array;
}

Json unsupported_json(const timeline::Unsupported& call) {
  return {{"what", printable(call.what)}, {"count", call.count}};
}

Json stack_json(const timeline::ThreadReport& thread) {
  return array_of(thread.stack, [](const timeline::Frame& frame) { return describe(frame); });
}

Json thread_json(const timeline::ThreadReport& thread) {
  return {{"name", printable(thread.name)},
          {"pid", thread.pid},
          {"tid", thread.tid},
          {"state", printable(thread.state)},
          {"stack", stack_json(thread)}};
}

Json details_json(Property property, const timeline::Outcome& outcome) {
  if (property == Property::kNoCrashes) {
    const timeline::Crash& crash = outcome.crashes.at(0);
    return {{"signal", signal_name(crash.signal)},
            {"process", printable(crash.thread.name)},
            {"pid", crash.thread.pid},
            {"tid", crash.thread.tid},
            {"stack", stack_json(crash.thread)}};
  }
  if (property == Property::kCommandsFinish) {
    return {{"reason", outcome.end == End::kDeadlock ? "deadlock" : "time_limit"},
            {"threads", array_of(outcome.threads, thread_json)}};
  }
  if (outcome.end == End::kKilled) return {{"signal", signal_name(outcome.status)}};
  return {{"exit_code", outcome.status}};
}

Json counterexample_json(const Counterexample& counterexample) {
  const timeline::Outcome& outcome = counterexample.outcome;
  const bool crashed = counterexample.property == Property::kNoCrashes;
  return {{"replay", counterexample.replay},
          {"vtime", to_seconds(crashed ? outcome.crashes.at(0).time : outcome.time)},
          {"details", details_json(counterexample.property, outcome)},
          {"digest", fmt::format("{:016x}", outcome.digest)},
          {"replayed", counterexample.replayed},
          {"unsupported", array_of(outcome.unsupported, unsupported_json)},
          {"output", array_of(counterexample.output, printable)}};
}

Json property_json(const Summary& summary, Property property) {
  Json counterexamples = Json::array();
  for (const Counterexample& kept : summary.counterexamples) {
    if (kept.property == property) counterexamples.push_back(counterexample_json(kept));
  }
  const std::optional<double> first_failure = summary.first_failure_wall_seconds[property];
  return {{"name", info(property).name},
          {"group", info(property).group},
          {"status", summary.fails(property) ? "Failing" : "Passing"},
          {"ignored", summary.ignored[property]},
          {"example_count", summary.tally.counts[property].examples},
          {"counterexample_count", summary.tally.counts[property].counterexamples},
          {"first_failure_wall_seconds", first_failure ? Json(*first_failure) : Json()},
          {"counterexamples", counterexamples}};
}

}  // namespace

std::string results_json(const Summary& summary) {
  const Tally& tally = summary.tally;
  Json json = {
      {"format", kResultsFormat},
      {"status", kStatusNames[static_cast<size_t>(summary.status)]},
      {"command", array_of(summary.setup.arguments, printable)},
      {"seed", summary.seed},
      {"faults", summary.setup.faults},
      {"timelines", tally.timelines},
      {"wall_seconds", summary.wall_seconds},
      {"virtual_seconds", static_cast<double>(tally.virtual_microseconds) / 1e6},
      {"edges_covered", summary.edges_covered},
      {"fails_without_faults", summary.fails_without_faults.value_or(false)},
      {"unsupported", array_of(tally.unsupported_list(), unsupported_json)},
  };
  if (!summary.error.empty()) json["error"] = printable(summary.error);
  for (const Property property : kProperties) {
    json["properties"].push_back(property_json(summary, property));
  }
  return json.dump(2) + "\n";
}

std::string stats_json(const timeline::Outcome& outcome, double wall_seconds,
                       std::optional<u64> edges_covered) {
  Json json = {{"digest", fmt::format("{:016x}", outcome.digest)},
               {"instructions", outcome.instructions},
               {"syscalls", outcome.syscalls},
               {"virtual_seconds", to_seconds(outcome.time)},
               {"wall_seconds", wall_seconds},
               {"unsupported", array_of(outcome.unsupported, unsupported_json)}};
  if (edges_covered) json["edges_covered"] = *edges_covered;
  return json.dump(2) + "\n";
}

}  // namespace norn::results

#include "results/junit.h"

#include <fmt/core.h>

#include "base/text.h"
#include "results/describe.h"

namespace norn::results {
namespace {

// The text is already printable.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_markup = c == '<' || c == '>' || c == '&' || c == '"';
    result += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return result;
}

class Suite {
 public:
  void add_pass(const PropertyInfo& test) { add(test, ""); }

  void add_skip(const PropertyInfo& test, std::string_view message) {
    ++skipped_;
    add(test, element("skipped", message, ""));
  }

  void add_failure(const PropertyInfo& test, std::string_view message, std::string_view text) {
    ++failures_;
    add(test, element("failure", message, text));
  }

  void add_error(std::string_view message) {
    ++errors_;
    add({"The search ran", "norn"}, element("error", message, ""));
  }

  std::string xml(std::string_view name, double seconds) const {
    return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                       escaped(name), tests_, failures_, errors_, skipped_, seconds, cases_);
  }

 private:
  static std::string element(std::string_view tag, std::string_view message,
                             std::string_view text) {
    return fmt::format(R"(<{0} message="{1}">{2}</{0}>)", tag, escaped(message), escaped(text));
  }

  void add(const PropertyInfo& test, std::string_view body) {
    ++tests_;
    cases_ += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n",
                          escaped(test.group), escaped(test.name), body);
  }

  int tests_ = 0;
  int failures_ = 0;
  int errors_ = 0;
  int skipped_ = 0;
  std::string cases_;
};

void add_property(Suite& suite, const Summary& summary, Property property,
                  const std::string& run_folder) {
  if (summary.ignored[property]) return suite.add_skip(info(property), "ignored");
  if (summary.tally.timelines == 0) return suite.add_skip(info(property), "no timeline finished");
  if (!summary.fails(property)) return suite.add_pass(info(property));
  std::string text;
  for (const Counterexample& kept : summary.counterexamples) {
    if (kept.property == property) text += indented(describe(kept, run_folder), "") + "\n";
  }
  const u64 count = summary.tally.counts[property].counterexamples;
  suite.add_failure(info(property),
                    fmt::format("fails in {} of {} timelines", count, summary.tally.timelines),
                    text);
}

}  // namespace

std::string junit_xml(const Summary& summary, const std::string& run_folder) {
  Suite suite;
  for (const Property property : kProperties) add_property(suite, summary, property, run_folder);
  if (!summary.error.empty()) {
    suite.add_error(printable(summary.error));
  } else if (summary.tally.timelines == 0) {
    suite.add_error("inconclusive: no timeline finished");
  }
  return suite.xml("norn test -- " + printable(shell_words(summary.setup.arguments)),
                   summary.wall_seconds);
}

}  // namespace norn::results

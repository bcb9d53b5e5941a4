#pragma once

#include <array>
#include <string_view>

#include "timeline/outcome.h"

namespace norn::results {

enum class Property : u8 { kNoCrashes, kCommandsFinish, kZeroExitCode };
constexpr std::array kProperties = {Property::kNoCrashes, Property::kCommandsFinish,
                                    Property::kZeroExitCode};

template <class T>
struct PerProperty {
  std::array<T, kProperties.size()> values{};

  T& operator[](Property property) { return values.at(static_cast<size_t>(property)); }
  const T& operator[](Property property) const { return values.at(static_cast<size_t>(property)); }
};

struct PropertyInfo {
  std::string_view name;
  std::string_view group;
  std::string_view file_stem;
};

const PropertyInfo& info(Property property);

// Whether the timeline came to an end that properties can judge.
bool is_finished(const timeline::Outcome& outcome);

// A timeline may be neither example nor counterexample: a command that crashes has no exit code.
enum class Verdict : u8 { kNone, kHolds, kFails };

Verdict judge(Property property, const timeline::Outcome& outcome);

// Whether it fails any property that is not ignored.
bool fails_any(const timeline::Outcome& outcome, const PerProperty<bool>& ignored = {});

}  // namespace norn::results

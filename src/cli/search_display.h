#pragma once

#include <set>
#include <string>
#include <utility>

#include "base/stopwatch.h"
#include "search/coordinator.h"

namespace norn::cli {

// Shows a search to a person: progress on standard error, and results on standard output.
class SearchDisplay : public search::Audience, Pinned {
 public:
  SearchDisplay(const results::Summary& summary, std::string run_folder);
  ~SearchDisplay() override { erase_progress(); }

  void begin(const search::Budget& budget) const;
  void progress() override;
  void failed_without_faults() override;
  void saved(const results::Counterexample& counterexample) override;
  void end();

 private:
  std::string counts() const;
  void erase_progress();
  void print(const std::string& text);

  const results::Summary& summary_;
  std::string run_folder_;
  bool on_terminal_;
  bool progress_showing_ = false;
  Stopwatch since_progress_;
  std::set<std::pair<results::Property, u64>> kinds_shown_;
};

}  // namespace norn::cli

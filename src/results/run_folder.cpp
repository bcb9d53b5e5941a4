#include "results/run_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>

#include "base/codec.h"
#include "base/error.h"
#include "results/json.h"
#include "timeline/sealed_file.h"

namespace norn::results {
namespace {

namespace fs = std::filesystem;

constexpr timeline::FileKind kStateFile{"\x89nrun\r\n\x1a", "run's state file"};
constexpr const char* kResults = "/results.json";
constexpr const char* kState = "/state";
constexpr const char* kInputs = "/inputs";
constexpr const char* kFailures = "/failures";

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// False if it was there already.
bool make_private_folder(const std::string& path) {
  std::error_code ignored;
  fs::create_directories(fs::path(path).parent_path(), ignored);
  if (mkdir(path.c_str(), 0700) == 0) return true;
  if (errno != EEXIST) throw UserError(with_errno("cannot make the folder " + path));
  return false;
}

std::string make_default_folder() {
  make_private_folder(".norn");
  if (!exists(".norn/.gitignore")) write_file(".norn/.gitignore", "*\n", Readers::kAnyone);
  const time_t now = time(nullptr);
  tm local{};
  char stem[64];
  strftime(stem, sizeof stem, ".norn/runs/%Y%m%d-%H%M%S", localtime_r(&now, &local));
  std::string path = stem;
  for (int number = 2; !make_private_folder(path); ++number) {
    path = fmt::format("{}-{}", stem, number);
  }
  return path;
}

std::string without_final_slashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace

RunFolder::RunFolder(std::string path)
    : path_(std::move(path)), lock_(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (!lock_) throw UserError(with_errno("cannot open the folder " + path_));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw UserError(fmt::format("another norn is using {}", path_));
  }
}

RunFolder RunFolder::create(const std::string& path) {
  const std::string chosen = path.empty() ? make_default_folder() : without_final_slashes(path);
  make_private_folder(chosen);
  RunFolder folder(chosen);
  if (exists(chosen + kState)) {
    throw UserError(fmt::format(
        "{} holds an earlier run: continue it with --resume, remove it, or name another folder",
        chosen));
  }
  if (std::error_code ignored; !fs::is_empty(chosen, ignored)) {
    throw UserError(fmt::format("{} is not empty: --out needs a new or empty folder", chosen));
  }
  make_private_folder(chosen + kInputs);
  make_private_folder(chosen + kFailures);
  return folder;
}

RunFolder RunFolder::resume(const std::string& path) {
  RunFolder folder(without_final_slashes(path));
  if (!exists(path + kState)) throw UserError(fmt::format("{} holds no run to resume", path));
  return folder;
}

std::string RunFolder::inputs_beside(const std::string& replay_path) {
  return fs::path(canonical_path(replay_path)).parent_path().parent_path().string() + kInputs;
}

std::string RunFolder::inputs() const { return canonical_path(path_ + kInputs); }

std::string RunFolder::failure_name(std::string_view stem, size_t number) {
  return fmt::format("{}/{}-{}.norn", kFailures + 1, stem, number);
}

void RunFolder::write_results(const Summary& summary) const {
  write_file(path_ + kResults, results_json(summary), Readers::kOwner);
}

void RunFolder::write_state(const RunState& state) const {
  timeline::write_sealed(path_ + kState, kStateFile, codec::encode(state));
}

RunState RunFolder::read_state() const {
  const std::string path = path_ + kState;
  std::optional<RunState> state = codec::decode<RunState>(timeline::read_sealed(path, kStateFile));
  if (!state) timeline::throw_damaged(path, "its contents cannot be read");
  return *std::move(state);
}

void RunFolder::discard() const {
  std::error_code ignored;
  for (const char* name : {kResults, kState, kInputs, kFailures}) {
    fs::remove_all(path_ + name, ignored);
  }
  rmdir(path_.c_str());
}

}  // namespace norn::results

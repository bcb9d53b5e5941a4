#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.h"
#include "base/host_io.h"

namespace norn {

// A new folder that is removed at the end of a test.
class ScratchFolder : Pinned {
 public:
  ScratchFolder() : path_(canonical_path(testing::TempDir()) + "/norn-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw InternalError(with_errno("mkdtemp"));
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  std::string write(const std::string& name, std::string_view bytes) const {
    write_file(*this / name, bytes, Readers::kOwner);
    return *this / name;
  }

 private:
  std::string path_;
};

// The message of the Error that `action` throws, or empty.
template <class Error = UserError>
std::string error_of(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace norn

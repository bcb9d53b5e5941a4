#pragma once

#include "kernel/task/credentials.h"
#include "kernel/task/elf.h"
#include "kernel/task/exec.h"

namespace norn::kernel {

// What a program finds on its first stack.
struct ProgramStart {
  const std::string& path;
  const ExecRequest& request;
  const Credentials& credentials;
};

struct LoadedProgram {
  std::shared_ptr<AddressSpace> space;
  u64 entry = 0;
};

// Builds a new address space with the program, its interpreter and its stack.
Result<LoadedProgram> load_program(Task& task, const FilePtr& file, const ProgramStart& start);

}  // namespace norn::kernel

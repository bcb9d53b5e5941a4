#pragma once

#include <sys/stat.h>

#include "kernel/task/credentials.h"

namespace norn::kernel {

// Those of a user who has just logged in.
Credentials make_credentials(Uid uid, Gid gid, std::vector<Gid> groups);

// By the rules of capabilities(7), for a program without file capabilities.
Credentials credentials_after_exec(Credentials credentials, const struct stat& program);
// Gains and drops capabilities to match a change of the user ids from `before`.
void adjust_capabilities(Credentials& credentials, const Credentials::Ids& before);

}  // namespace norn::kernel

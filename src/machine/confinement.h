#pragma once

namespace norn::machine {

// From now on this process and its clones cannot change a host file, open a socket, run a program
// or send a signal. It guards against norn's own mistakes, not against a hostile guest.
void confine_worker();

}  // namespace norn::machine

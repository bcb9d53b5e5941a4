#pragma once

#include "translator/translator.h"

namespace norn::kernel {

class Task;

// Turns a processor exception into the signal that Linux sends for it.
void raise_exception(Task& task, const translator::Exit& exit);

}  // namespace norn::kernel

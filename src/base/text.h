#pragma once

#include <span>
#include <string>
#include <string_view>

namespace norn {

// Valid UTF-8 on one line that cannot steer a terminal or break XML: other bytes become \xNN.
std::string printable(std::string_view text);

// The word or words as a person could paste them into a shell.
std::string shell_word(std::string_view word);
std::string shell_words(std::span<const std::string> words);

// "SIGSEGV", or "signal 40".
std::string signal_name(int number);

// Prints "norn: MESSAGE" on standard error, as one printable line.
void notice(std::string_view message);

}  // namespace norn

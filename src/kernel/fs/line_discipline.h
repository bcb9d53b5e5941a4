#pragma once

#include <asm/termbits.h>

#include <functional>
#include <string>
#include <vector>

#include "kernel/fs/io_buffer.h"

namespace norn::kernel {

// What stands between a terminal's keyboard and screen and the programs that use it: line
// editing, echo, signal keys and output processing. It never sleeps.
class LineDiscipline {
 public:
  explicit LineDiscipline(std::function<void(int signal)> on_signal_key);

  const termios2& settings() const { return settings_; }
  void configure(const termios2& settings);
  bool is_canonical() const { return local(ICANON); }

  // The keyboard's side.
  size_t keyboard_room() const { return kQueueBytes - std::min(kQueueBytes, backlog_.size()); }
  void type(std::string_view keys);
  // The program's side. In canonical mode a read takes at most one line, which may be empty.
  bool has_input() const { return is_canonical() ? !line_lengths_.empty() : !input_.empty(); }
  size_t input_bytes() const { return input_.size(); }
  Result<size_t> read_input(IoBuffer& out);
  void discard_input();

  // The program's side.
  size_t output_room() const;
  void print(std::string_view text);
  // The screen's side.
  size_t screen_bytes() const { return screen_.size(); }
  Result<size_t> read_screen(IoBuffer& out);
  void discard_screen() { screen_.clear(); }

  bool stopped = false;  // By the STOP key or by tcflow.

 private:
  // About what Linux's buffers between the two ends of a pty hold.
  static constexpr size_t kQueueBytes = 32 * kKiB;
  static constexpr size_t kInputBytesMax = 4095;  // Linux's, which also bounds a line.

  bool local(tcflag_t flag) const { return (settings_.c_lflag & flag) != 0; }
  bool input_flag(tcflag_t flag) const { return (settings_.c_iflag & flag) != 0; }
  bool output_flag(tcflag_t flag) const { return (settings_.c_oflag & flag) != 0; }
  bool is_key(u8 key, int function) const { return key != 0 && key == settings_.c_cc[function]; }

  void drain_backlog();
  void receive(u8 key);
  bool handle_flow_or_signal(u8 key);
  bool handle_editing(u8 key);
  void accept(u8 key);
  void end_line();
  void erase_character(bool visibly);
  void erase_word();
  void erase_line(u8 key);
  void echo(u8 key);
  void echo_raw(std::string_view text);
  void put(char character);

  std::function<void(int)> on_signal_key_;
  termios2 settings_;
  std::string backlog_;            // Typed while the input was full.
  std::string line_;               // Still being edited.
  std::string input_;              // Ready to be read.
  std::vector<u16> line_lengths_;  // How `input_` divides, in canonical mode.
  std::string screen_;
  u32 column_ = 0;
  u32 line_column_ = 0;   // Where the echo of `line_` began.
  bool quoting_ = false;  // The next key is taken literally.
};

}  // namespace norn::kernel

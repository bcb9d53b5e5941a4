#include "kernel/fs/line_discipline.h"

#include <csignal>

namespace norn::kernel {
namespace {

constexpr u32 kTabColumns = 8;
constexpr u8 kDelete = 0x7f;

constexpr u8 control(char letter) { return letter ^ 0x40; }
bool is_control(u8 key) { return key < ' ' || key == kDelete; }
bool is_continuation(u8 byte) { return (byte & 0xc0) == 0x80; }

bool is_word_part(u8 key) {
  const u8 lower = key | 0x20;
  return (lower >= 'a' && lower <= 'z') || (key >= '0' && key <= '9') || key == '_' || key >= 0x80;
}

termios2 default_settings() {
  constexpr speed_t kBaud = 38'400;
  termios2 settings{.c_iflag = ICRNL | IXON,
                    .c_oflag = OPOST | ONLCR,
                    .c_cflag = B38400 | CS8 | CREAD,
                    .c_lflag = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
                    .c_ispeed = kBaud,
                    .c_ospeed = kBaud};
  constexpr std::pair<int, char> kKeys[] = {
      {VINTR, 'C'}, {VQUIT, '\\'}, {VERASE, '?'},   {VKILL, 'U'},    {VEOF, 'D'},    {VSTART, 'Q'},
      {VSTOP, 'S'}, {VSUSP, 'Z'},  {VREPRINT, 'R'}, {VDISCARD, 'O'}, {VWERASE, 'W'}, {VLNEXT, 'V'},
  };
  for (const auto& [function, letter] : kKeys) settings.c_cc[function] = control(letter);
  settings.c_cc[VMIN] = 1;
  return settings;
}

Result<size_t> move_out(std::string& queue, size_t count, IoBuffer& out) {
  const size_t copied = TRY(out.put({reinterpret_cast<const u8*>(queue.data()), count}));
  queue.erase(0, copied);
  return copied;
}

}  // namespace

LineDiscipline::LineDiscipline(std::function<void(int)> on_signal_key)
    : on_signal_key_(std::move(on_signal_key)), settings_(default_settings()) {}

void LineDiscipline::configure(const termios2& settings) {
  const termios2 old = std::exchange(settings_, settings);
  settings_.c_cflag = (settings_.c_cflag & ~(CSIZE | PARENB)) | CS8 | CREAD;
  if ((old.c_iflag & IXON) != 0 && !input_flag(IXON)) stopped = false;
  if (((old.c_lflag ^ settings_.c_lflag) & ICANON) == 0) return;
  // Whatever was typed so far becomes readable, as one line if lines now matter.
  input_ += std::exchange(line_, {});
  line_lengths_.clear();
  if (is_canonical() && !input_.empty()) line_lengths_.push_back(input_.size());
  quoting_ = false;
  drain_backlog();
}

void LineDiscipline::type(std::string_view keys) {
  backlog_ += keys;
  drain_backlog();
}

// While no line is complete, keys are still handled, so that an overlong line can be ended.
void LineDiscipline::drain_backlog() {
  size_t taken = 0;
  while (taken < backlog_.size()) {
    const size_t held = std::max(input_.size() + line_.size(), line_lengths_.size());
    if (held >= kInputBytesMax && has_input()) break;
    receive(backlog_[taken++]);
  }
  backlog_.erase(0, taken);
}

void LineDiscipline::receive(u8 key) {
  if (input_flag(ISTRIP)) key &= kDelete;
  if (std::exchange(quoting_, false)) return accept(key);
  if (handle_flow_or_signal(key)) return;

  if (key == '\r' && input_flag(IGNCR)) return;
  if (key == '\r' && input_flag(ICRNL)) {
    key = '\n';
    if (!is_canonical()) {
      if (local(ECHO)) echo_raw("\n");
      return input_.push_back('\n');
    }
  } else if (key == '\n' && input_flag(INLCR)) {
    key = '\r';
  }
  if (!is_canonical() || !handle_editing(key)) accept(key);
}

bool LineDiscipline::handle_flow_or_signal(u8 key) {
  if (input_flag(IXON) && (is_key(key, VSTART) || is_key(key, VSTOP))) {
    stopped = !is_key(key, VSTART);
    return true;
  }
  if (input_flag(IXON) && input_flag(IXANY)) stopped = false;
  if (!local(ISIG)) return false;
  constexpr std::pair<int, int> kSignalKeys[] = {
      {VINTR, SIGINT}, {VQUIT, SIGQUIT}, {VSUSP, SIGTSTP}};
  for (const auto& [function, signal] : kSignalKeys) {
    if (!is_key(key, function)) continue;
    on_signal_key_(signal);
    if (!local(NOFLSH)) {
      line_.clear();
      input_.clear();
      line_lengths_.clear();
    }
    if (input_flag(IXON)) stopped = false;
    echo(key);
    return true;
  }
  return false;
}

bool LineDiscipline::handle_editing(u8 key) {
  const auto is_extended_key = [&](int function) { return local(IEXTEN) && is_key(key, function); };
  if (is_key(key, VERASE)) {
    if (!line_.empty() && !local(ECHOE)) echo(key);
    erase_character(local(ECHOE));
  } else if (is_extended_key(VWERASE)) {
    erase_word();
  } else if (is_key(key, VKILL)) {
    erase_line(key);
  } else if (is_extended_key(VLNEXT)) {
    quoting_ = true;
    if (local(ECHO) && local(ECHOCTL)) echo_raw("^\b");
  } else if (is_extended_key(VREPRINT) && local(ECHO)) {
    echo(key);
    echo_raw("\n");
    for (const char typed : line_) echo(typed);
  } else if (key == '\n') {
    if (local(ECHO) || local(ECHONL)) echo_raw("\n");
    line_.push_back('\n');
    end_line();
  } else if (is_key(key, VEOF)) {
    end_line();
  } else if (is_key(key, VEOL) || is_extended_key(VEOL2)) {
    echo(key);
    line_.push_back(static_cast<char>(key));
    end_line();
  } else {
    return false;
  }
  return true;
}

void LineDiscipline::accept(u8 key) {
  if (line_.empty()) line_column_ = column_;
  echo(key);
  if (line_.size() >= kInputBytesMax) return;
  (is_canonical() ? line_ : input_).push_back(static_cast<char>(key));
}

void LineDiscipline::end_line() {
  line_lengths_.push_back(line_.size());
  input_ += line_;
  line_.clear();
}

void LineDiscipline::erase_character(bool visibly) {
  while (input_flag(IUTF8) && line_.size() > 1 && is_continuation(line_.back())) line_.pop_back();
  if (line_.empty()) return;
  const u8 erased = line_.back();
  line_.pop_back();
  if (!visibly || !local(ECHO)) return;

  const auto width = [&](u8 key) -> u32 {
    if (is_control(key)) return local(ECHOCTL) ? 2 : 0;
    return input_flag(IUTF8) && is_continuation(key) ? 0 : 1;
  };
  if (erased != '\t') {
    for (u32 left = width(erased); left > 0; --left) echo_raw("\b \b");
    return;
  }
  u32 column = line_column_;
  for (const char key : line_) column = key == '\t' ? 0 : column + width(key);
  echo_raw(std::string(kTabColumns - column % kTabColumns, '\b'));
}

void LineDiscipline::erase_word() {
  while (!line_.empty() && !is_word_part(line_.back())) erase_character(true);
  while (!line_.empty() && is_word_part(line_.back())) erase_character(true);
}

void LineDiscipline::erase_line(u8 key) {
  if (line_.empty()) return;
  const bool visibly = local(ECHOK) && local(ECHOKE) && local(ECHOE);
  while (!line_.empty()) erase_character(visibly);
  if (visibly) return;
  echo(key);
  if (local(ECHO) && local(ECHOK)) echo_raw("\n");
}

void LineDiscipline::echo(u8 key) {
  if (!local(ECHO)) return;
  const char shown[] = {'^', static_cast<char>(key ^ 0x40), static_cast<char>(key)};
  const bool spelled = local(ECHOCTL) && is_control(key) && key != '\t';
  echo_raw(spelled ? std::string_view(shown, 2) : std::string_view(shown + 2, 1));
}

// Echo that nobody reads is lost.
void LineDiscipline::echo_raw(std::string_view text) {
  if (screen_.size() < kQueueBytes + kInputBytesMax) print(text);
}

Result<size_t> LineDiscipline::read_input(IoBuffer& out) {
  const size_t available = is_canonical() ? line_lengths_.front() : input_.size();
  const size_t copied = TRY(move_out(input_, available, out));
  if (is_canonical() && (line_lengths_.front() -= copied) == 0) {
    line_lengths_.erase(line_lengths_.begin());
  }
  drain_backlog();
  return copied;
}

void LineDiscipline::discard_input() {
  backlog_.clear();
  line_.clear();
  input_.clear();
  line_lengths_.clear();
}

size_t LineDiscipline::output_room() const {
  return stopped ? 0 : kQueueBytes - std::min(kQueueBytes, screen_.size());
}

void LineDiscipline::print(std::string_view text) {
  if (!output_flag(OPOST)) {
    screen_ += text;
    return;
  }
  for (const char character : text) put(character);
}

void LineDiscipline::put(char character) {
  switch (character) {
    case '\n':
      if (output_flag(ONLCR)) screen_.push_back('\r');
      if (output_flag(ONLCR) || output_flag(ONLRET)) column_ = 0;
      break;
    case '\r':
      if (output_flag(ONOCR) && column_ == 0) return;
      if (output_flag(OCRNL)) character = '\n';
      if (!output_flag(OCRNL) || output_flag(ONLRET)) column_ = 0;
      break;
    case '\t': {
      const u32 spaces = kTabColumns - column_ % kTabColumns;
      column_ += spaces;
      if ((settings_.c_oflag & TABDLY) != XTABS) break;
      screen_.append(spaces, ' ');
      return;
    }
    case '\b':
      if (column_ > 0) --column_;
      break;
    default:
      if (output_flag(OLCUC) && character >= 'a' && character <= 'z') character -= 'a' - 'A';
      if (!is_control(character) && !(input_flag(IUTF8) && is_continuation(character))) ++column_;
  }
  screen_.push_back(character);
}

Result<size_t> LineDiscipline::read_screen(IoBuffer& out) {
  return move_out(screen_, std::min(screen_.size(), kInputBytesMax), out);
}

}  // namespace norn::kernel

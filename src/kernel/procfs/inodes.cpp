// The inodes that stand for nodes. Each is made by a lookup, and lasts only while it is in use.

#include <unistd.h>

#include <charconv>

#include "base/hash.h"
#include "kernel/fs/directory.h"
#include "kernel/ipc/charge.h"
#include "kernel/kernel.h"
#include "kernel/procfs/trees.h"
#include "kernel/task/container.h"
#include "kernel/task/task.h"

namespace norn::kernel::procfs {
namespace {

// A node and its subject.
struct Binding {
  // ESRCH once the subject is gone.
  Result<Query> query(Task& reader) const {
    Query query{reader, container, subject};
    if (subject.pid == 0) return query;
    query.process = container.find_process(subject.pid);
    if (query.process == nullptr) return Errno{ESRCH};
    query.task = container.find_task(subject.tid);
    if (query.task == nullptr && subject.tid != subject.pid) return Errno{ESRCH};
    return query;
  }

  // The same, for a path that leads through it.
  Result<Query> enter(Task& reader) const;

  Text text(const Query& query) const {
    return node.text != nullptr ? node.text(query) : std::string(node.fixed);
  }

  const Node& node;
  Container& container;
  Subject subject;
};

bool may_trace(const Task& reader, const Process& process) {
  if (&reader.process() == &process || reader.credentials.can(CAP_SYS_PTRACE)) return true;
  const auto all_are = [](const Credentials::Ids& ids, u32 id) {
    return ids.real == id && ids.effective == id && ids.saved == id;
  };
  const Credentials& target = process.credentials();
  return process.dumpable && all_are(target.uid, reader.credentials.uid.fs) &&
         all_are(target.gid, reader.credentials.gid.fs);
}

Result<Query> Binding::enter(Task& reader) const {
  Result<Query> found = query(reader);
  if (!found.ok()) return Errno{ENOENT};
  if (node.is_private && !may_trace(reader, *found.value().process)) return Errno{EACCES};
  return found;
}

// The text is computed by each read from the start, and kept for the reads that follow.
class TextFile final : public NodeFile {
 public:
  TextFile(const Path& place, int flags, const Binding& binding)
      : NodeFile(place, flags), binding_(binding), charge_(place.inode().storage().kernel) {}

  Result<size_t> read(Task& task, IoBuffer& out, const IoOptions& options) override {
    const u64 offset = options.offset.value_or(position_);
    if (offset == 0 || !text_) {
      std::string text = TRY(binding_.text(TRY(binding_.query(task))));
      TRY(charge_.resize(text.size(), ENOMEM));
      text_ = std::move(text);
    }
    const std::span bytes(reinterpret_cast<const u8*>(text_->data()), text_->size());
    const size_t count = TRY(out.put(bytes.subspan(std::min(offset, bytes.size()))));
    if (!options.offset) position_ += count;
    return count;
  }

  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& /*options*/) override {
    const size_t size = in.remaining();
    char value[64];  // Longer than any that a node takes.
    const size_t count = TRY(in.take({reinterpret_cast<u8*>(value), sizeof value}));
    TRY(binding_.node.write(TRY(binding_.query(task)), {value, count}));
    return size;
  }

  bool seekable() const override { return true; }
  Result<i64> seek(Task& /*task*/, i64 offset, int whence) override {
    if (whence == SEEK_END) return Errno{EINVAL};
    return move_position(position_, offset, whence, 0);
  }

 private:
  Binding binding_;
  Charge charge_;
  std::optional<std::string> text_;
  u64 position_ = 0;
};

template <class Base>
class Bound : public Base {
 public:
  Bound(FileSystem& file_system, u64 number, Ownership ownership, const Binding& binding)
      : Base(file_system, number, ownership), binding(binding) {
    // Linux caches these inodes, so two looks at one agree.
    this->born = Clock::kEpoch;
    this->accessed = this->modified = this->changed = to_timespec(this->born);
  }

  const Binding binding;
};

class ComputedFile final : public Bound<Inode> {
 public:
  using Bound::Bound;

  Result<FilePtr> open(Task& task, const Path& path, int flags) override {
    const Query query = TRY(binding.enter(task));
    if (binding.node.open != nullptr) return binding.node.open(query, path, flags);
    if ((flags & O_ACCMODE) != O_RDONLY && binding.node.write == nullptr) return Errno{EACCES};
    return std::make_shared<TextFile>(path, flags, binding);
  }
};

class ComputedLink final : public Bound<Link> {
 public:
  using Bound::Bound;

  Text target(Task& task) override { return binding.text(TRY(binding.enter(task))); }
  Result<Path> jump(Task& task) override {
    if (binding.node.jump == nullptr) return Path{};
    return binding.node.jump(TRY(binding.enter(task)));
  }
};

class ComputedDirectory final : public Bound<Directory> {
 public:
  using Bound::Bound;

  Result<DentryPtr> lookup(Task& task, const DentryPtr& self, std::string_view name) override {
    for (const DentryPtr& entry : pinned_) {
      if (entry->name == name) return entry;
    }
    const Binding child = TRY(find(TRY(binding.enter(task)), name));
    const Query query = TRY(child.query(task));
    return std::make_shared<Dentry>(self, name, make_inode(child, query, number_of(name)));
  }

  Status list(Task& task, u64 position, EntrySink& sink) override {
    const Query query = TRY(binding.enter(task));
    const auto add = [&](std::string_view name, const Node& node, u64 at) {
      return sink.add({name, number_of(name), static_cast<u8>(node.mode >> 12), at});
    };
    const u64 series_start = kFirstPosition + children().size();
    for (; position < series_start; ++position) {
      const Node& child = children()[position - kFirstPosition];
      if (!add(child.name, child, position)) return {};
    }
    const Series* series = binding.node.series;
    if (series == nullptr || position - series_start > INT32_MAX) return {};
    std::optional<u64> member = series->next(query, position - series_start);
    while (member && add(name_of(*series, *member), *series->node, series_start + *member)) {
      member = series->next(query, *member + 1);
    }
    return {};
  }

  DentryPtr pin(const DentryPtr& self, std::string_view name) {
    const Node& node = *std::ranges::find(children(), name, &Node::name);
    auto inode = std::make_shared<ComputedDirectory>(
        file_system, number_of(name), Ownership{node.mode}, Binding{node, binding.container, {}});
    return pinned_.emplace_back(std::make_shared<Dentry>(self, name, std::move(inode)));
  }

  void dismantle(std::vector<DentryPtr>& entries) override {
    entries.insert(entries.end(), pinned_.begin(), pinned_.end());
    pinned_.clear();
  }

 private:
  std::span<const Node> children() const {
    return {binding.node.children, binding.node.child_count};
  }
  u64 number_of(std::string_view name) const { return (hash64(name, number) >> 16) + 2; }

  static std::string name_of(const Series& series, u64 member) {
    if (series.names != nullptr) return std::string(series.names()[member]);
    return std::string(series.node->name) + std::to_string(member);
  }

  static std::optional<u64> parse(const Series& series, std::string_view name) {
    if (series.names != nullptr) {
      const auto names = series.names();
      return std::ranges::find(names, name) - names.begin();
    }
    if (!name.starts_with(series.node->name)) return std::nullopt;
    i32 member = -1;
    std::from_chars(name.begin() + series.node->name.size(), name.end(), member);
    if (member < 0 || name_of(series, member) != name) return std::nullopt;
    return member;
  }

  Result<Binding> find(const Query& query, std::string_view name) const {
    Subject subject = binding.subject;
    const auto child = std::ranges::find(children(), name, &Node::name);
    if (child != children().end()) return Binding{*child, binding.container, subject};
    const Series* series = binding.node.series;
    const std::optional<u64> member = series != nullptr ? parse(*series, name) : std::nullopt;
    if (!member || !series->select(query, *member, subject)) return Errno{ENOENT};
    return Binding{*series->node, binding.container, subject};
  }

  InodePtr make_inode(const Binding& child, const Query& query, u64 child_number) const {
    const Node& node = child.node;
    Ownership ownership{node.mode};
    if (query.process != nullptr && (query.process->dumpable || S_ISDIR(node.mode))) {
      ownership.uid = query.process->credentials().uid.effective;
      ownership.gid = query.process->credentials().gid.effective;
    }
    if (S_ISREG(node.mode)) {
      return std::make_shared<ComputedFile>(file_system, child_number, ownership, child);
    }
    if (S_ISLNK(node.mode)) {
      return std::make_shared<ComputedLink>(file_system, child_number, ownership, child);
    }
    auto inode = std::make_shared<ComputedDirectory>(file_system, child_number, ownership, child);
    if (node.series != nullptr && node.series->count_directories != nullptr) {
      inode->links = 2 + node.series->count_directories(query);
    }
    return inode;
  }

  std::vector<DentryPtr> pinned_;
};

}  // namespace

Kernel& Query::kernel() const { return reader.kernel(); }

std::string line_of(i64 number) { return std::to_string(number) + '\n'; }

std::shared_ptr<FileSystem> make_file_system(Storage& storage, const FileSystemType& type,
                                             Container& container, const Node& root) {
  auto file_system = std::make_shared<FileSystem>(storage, type);
  file_system->set_root(std::make_shared<ComputedDirectory>(*file_system, 1, Ownership{root.mode},
                                                            Binding{root, container, {}}));
  return file_system;
}

DentryPtr pin_directory(const DentryPtr& parent, std::string_view name) {
  return static_cast<ComputedDirectory&>(*parent->inode).pin(parent, name);
}

}  // namespace norn::kernel::procfs

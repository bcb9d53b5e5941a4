#pragma once

#include <functional>
#include <string_view>

#include "kernel/fs/file.h"

namespace norn::kernel {

// The limits that /proc/sys/fs/inotify shows.
constexpr u64 kInotifyEventsMax = 16'384;
constexpr u64 kInotifyWatchesMax = 65'536;

Result<FilePtr> make_inotify(Task& task, int flags);
// An instance that queues nothing, and calls `on_event` instead.
Result<FilePtr> make_notifier(Task& task, std::function<void()> on_event);
bool is_inotify(File& file);
// These take a file for which `is_inotify` holds.
Result<int> add_watch(File& inotify, const Path& path, u32 mask);
Status remove_watch(File& inotify, int descriptor);

// Each takes IN_ bits. This one tells the watchers of the file and of its directory.
void report_event(const Dentry& entry, u32 event);
void report_self_event(Inode& inode, u32 event);
void report_entry_event(Inode& directory, u32 event, std::string_view name, u32 cookie = 0);
// The inode is being destroyed.
void end_watches(Inode& inode);

}  // namespace norn::kernel

#pragma once

#include "kernel/net/message.h"

// Addresses and control messages, as they lie in a guest's memory.
namespace norn::kernel {

// The caller bounds `size`.
Result<std::string> load_bytes(Task& task, GuestBytes from, size_t size);

Result<SocketAddress> load_address(Task& task, GuestBytes from, int size);
// `size` holds the room there is, and gets the length of the whole address.
Status store_address(Task& task, const SocketAddress& address, GuestBytes to, GuestPtr<int> size);

Result<std::vector<ControlMessage>> load_control(Task& task, GuestBytes from, size_t size);
// Stores what fits of the message's control data, gives its files descriptors, and returns the
// bytes used. MSG_CTRUNC tells of the rest.
size_t store_control(Task& task, Incoming& message, GuestBytes to, size_t room);

}  // namespace norn::kernel

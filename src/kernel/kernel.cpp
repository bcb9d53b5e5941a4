#include "kernel/kernel.h"

#include "kernel/fs/services.h"
#include "kernel/ipc/services.h"
#include "kernel/net/services.h"
#include "kernel/sched/futex.h"
#include "kernel/sched/holds.h"
#include "kernel/sched/scheduler.h"
#include "kernel/task/container.h"

namespace norn::kernel {
namespace {

// A guest can invent any number of ioctls, and the report must stay readable.
constexpr size_t kUnsupportedNamesMax = 256;

}  // namespace

Kernel::Kernel(machine::Machine& machine, EventSink& sink, Hardware hardware, u64 seed)
    : machine(machine),
      sink(sink),
      hardware(hardware),
      choices(seed),
      futexes(std::make_unique<Futexes>()),
      scheduler(std::make_unique<Scheduler>(*this)),
      holds(std::make_unique<Holds>(*this)) {}

Kernel::~Kernel() = default;

Container& Kernel::add_container(const std::string& name, FileSource& image) {
  Container& container = *containers.emplace_back(std::make_unique<Container>());
  container.name = container.hostname = name;
  container.net = make_net_namespace(*this);
  container.ipc = make_ipc_namespace(*this);
  container.root = mount_file_systems(*this, container, image);
  return container;
}

void Kernel::apply(const timeline::Intervention& intervention) {
  struct {
    Kernel& kernel;
    void operator()(const timeline::Reseed& change) { kernel.choices.reseed(change); }
    void operator()(const timeline::Shuffle& policy) { kernel.scheduler->shuffle(policy); }
    void operator()(const timeline::Prioritize& policy) { kernel.scheduler->prioritize(policy); }
    void operator()(const timeline::Demote& /*unused*/) { kernel.scheduler->demote_current(); }
    void operator()(const timeline::Hold& hold) { kernel.holds->add(hold); }
  } visitor{*this};
  std::visit(visitor, intervention.action);
}

void Kernel::note_unsupported(std::string_view what) {
  auto entry = unsupported.find(what);
  if (entry == unsupported.end()) {
    const bool full = unsupported.size() >= kUnsupportedNamesMax;
    entry = unsupported.try_emplace(std::string(full ? "others" : what)).first;
  }
  ++entry->second;
}

}  // namespace norn::kernel

// At -O2, `counter++` is one instruction. It is still a load and a store, so two cores can lose an
// update, and norn can stop a thread between the two.
//
//   g++ -O2 -pthread lost_update.cpp -o lost_update && norn test -- ./lost_update

#include <cassert>
#include <thread>

int counter = 0;

void increment() { counter++; }

int main() {
  std::thread first(increment);
  std::thread second(increment);
  first.join();
  second.join();
  assert(counter == 2);
}

// Two transfers lock the same accounts in opposite orders.
//
//   g++ -O0 -pthread deadlock.cpp -o deadlock && norn test -- ./deadlock

#include <mutex>
#include <thread>

struct Account {
  std::mutex mutex;
  int balance = 100;
};

void transfer(Account* from, Account* to, int amount) {
  const std::lock_guard from_lock(from->mutex);
  const std::lock_guard to_lock(to->mutex);
  from->balance -= amount;
  to->balance += amount;
}

int main() {
  Account checking;
  Account savings;
  std::thread deposit(transfer, &checking, &savings, 10);
  std::thread withdrawal(transfer, &savings, &checking, 20);
  deposit.join();
  withdrawal.join();
}

#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>

#include <sys/types.h>

namespace needle::http {

// A client's socket, on which every wait has a deadline and every request a size.
class Connection {
 public:
  static constexpr std::chrono::seconds kIdleTime{75};     // between requests
  static constexpr std::chrono::seconds kRequestTime{30};  // to send one
  static constexpr std::chrono::seconds kWriteTime{10};    // to take more of a response
  static constexpr std::size_t kMaxHeadBytes = 64 << 10;

  // It owns `socket`. No read waits once `stop` can be read.
  Connection(int socket, int stop);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  int socket() const { return socket_; }

  // Waits for the first byte of a request, and allows its head to be read.
  bool await_request();
  void allow_body(std::size_t bytes) { allowance_ = bytes; }
  bool is_over_allowance() const { return allowance_ == 0; }

  ssize_t read(char* data, std::size_t size);
  ssize_t write(const char* data, std::size_t size);
  bool client_has_left() const;

  // Ends the sending side, and discards what the client still sends. Closing with bytes unread
  // would reset the connection, and the client might never see why its request was refused.
  void linger();

  // A connection is idle until a whole head has come. Another thread may then close it, to make
  // room; whichever of these two comes first returns true.
  bool start_work() { return is_idle_.exchange(false); }
  bool close_if_idle();

 private:
  using Clock = std::chrono::steady_clock;

  bool wait_for(short event, Clock::time_point deadline) const;
  bool fill();

  int socket_;
  int stop_;
  std::atomic<bool> is_idle_{false};
  Clock::time_point deadline_;
  std::size_t allowance_ = 0;
  std::array<char, 8192> buffer_;  // [next_, end_) is unread
  std::size_t next_ = 0;
  std::size_t end_ = 0;
};

}  // namespace needle::http

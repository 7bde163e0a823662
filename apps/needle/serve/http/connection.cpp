#include "serve/http/connection.h"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace needle::http {
namespace {

constexpr std::chrono::seconds kLingerTime{5};

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Connection::Connection(int socket, int stop) : socket_(socket), stop_(stop) {
  ::fcntl(socket_, F_SETFL, O_NONBLOCK);
  // A head and its body are two writes, and Nagle's algorithm would hold the second for 40 ms.
  const int on = 1;
  ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Connection::~Connection() { ::close(socket_); }

bool Connection::wait_for(short event, Clock::time_point deadline) const {
  std::array<pollfd, 2> watched{{{socket_, event, 0}, {stop_, POLLIN, 0}}};
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    const int ready = ::poll(watched.data(), event == POLLIN ? 2 : 1, static_cast<int>(left));
    if (ready >= 0 || errno != EINTR) return ready > 0 && watched[0].revents != 0;
  }
}

bool Connection::fill() {
  while (wait_for(POLLIN, deadline_)) {
    const ssize_t count = ::recv(socket_, buffer_.data(), buffer_.size(), 0);
    if (count < 0 && should_retry()) continue;
    next_ = 0;
    end_ = std::max<ssize_t>(count, 0);
    return count > 0;
  }
  return false;
}

bool Connection::await_request() {
  is_idle_ = true;
  deadline_ = Clock::now() + kIdleTime;
  if (next_ == end_ && !fill()) return false;
  deadline_ = Clock::now() + kRequestTime;
  allowance_ = kMaxHeadBytes;
  return true;
}

ssize_t Connection::read(char* data, std::size_t size) {
  if (allowance_ == 0 || (next_ == end_ && !fill())) return -1;
  const std::size_t count = std::min({size, end_ - next_, allowance_});
  std::copy_n(buffer_.data() + next_, count, data);
  next_ += count;
  allowance_ -= count;
  return static_cast<ssize_t>(count);
}

// The program ignores SIGPIPE, so a client that has left is only an error.
ssize_t Connection::write(const char* data, std::size_t size) {
  for (std::size_t sent = 0; sent < size;) {
    const ssize_t count = ::send(socket_, data + sent, size - sent, 0);
    if (count >= 0)
      sent += count;
    else if (!should_retry() || !wait_for(POLLOUT, Clock::now() + kWriteTime))
      return -1;
  }
  return static_cast<ssize_t>(size);
}

bool Connection::client_has_left() const {
  char byte = 0;
  const ssize_t count = ::recv(socket_, &byte, 1, MSG_PEEK);
  return count == 0 || (count < 0 && !should_retry());
}

void Connection::linger() {
  is_idle_ = true;
  ::shutdown(socket_, SHUT_WR);
  deadline_ = Clock::now() + kLingerTime;
  while (fill()) continue;
}

bool Connection::close_if_idle() {
  if (!is_idle_.exchange(false)) return false;
  ::shutdown(socket_, SHUT_RDWR);
  return true;
}

}  // namespace needle::http

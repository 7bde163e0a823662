#include "serve/http/acceptor.h"

#include <cerrno>
#include <list>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace needle::http {
namespace {

constexpr int kRetryMilliseconds = 1;
constexpr int kSweepMilliseconds = 250;

struct Client {
  Client(int socket, int stop) : connection(socket, stop) {}

  Connection connection;
  std::atomic<bool> is_done{false};
  std::jthread thread;  // last, so that it is joined first
};

bool can_read(int descriptor, int milliseconds) {
  pollfd watched{descriptor, POLLIN, 0};
  return ::poll(&watched, 1, milliseconds) > 0;
}

void make_room(std::list<Client>& clients, int stop) {
  for (Client& client : clients) {
    if (!client.connection.close_if_idle()) continue;
    client.thread.join();
    return;
  }
  can_read(stop, kRetryMilliseconds);
}

// Returns false for want of descriptors, threads or memory.
bool accept_one(int listener, int stop, const std::function<void(Connection&)>& serve,
                std::list<Client>& clients) {
  const int socket = ::accept(listener, nullptr, nullptr);
  if (socket < 0) return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
  Client& client = clients.emplace_back(socket, stop);
  try {
    client.thread = std::jthread([&client, &serve] {
      serve(client.connection);
      ::shutdown(client.connection.socket(), SHUT_RDWR);
      client.is_done = true;
    });
  } catch (const std::system_error&) {
    clients.pop_back();
    return false;
  }
  return true;
}

}  // namespace

bool is_stopping(int stop) { return can_read(stop, 0); }

void accept_connections(int listener, int stop, const std::function<void(Connection&)>& serve) {
  ::fcntl(listener, F_SETFL, O_NONBLOCK);
  std::list<Client> clients;
  while (!is_stopping(stop)) {
    std::array<pollfd, 2> watched{{{listener, POLLIN, 0}, {stop, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), clients.empty() ? -1 : kSweepMilliseconds);
    clients.remove_if([](const Client& client) { return client.is_done.load(); });
    if (watched[0].revents == 0) continue;
    if (clients.size() == kMaxConnections || !accept_one(listener, stop, serve, clients))
      make_room(clients, stop);
  }
  ::close(listener);
}

}  // namespace needle::http

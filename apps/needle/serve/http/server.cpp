#include "serve/http/server.h"

#include <algorithm>
#include <csignal>
#include <new>
#include <thread>

#include "needle/formats/error.h"
#include "serve/http/connection.h"
#include "system/process.h"

// After connection.h, which includes what this needs.
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/beast/core/detail/base64.hpp>

namespace needle::http {
namespace {

using asio::ip::tcp;

// Beyond this many, an idle connection is closed for each new one.
constexpr std::size_t kUsualConnections = 512;
// Beyond this many, so is one whose request does not come. Until then, new ones wait in the
// system's queue.
constexpr std::size_t kMaxConnections = 4096;

}  // namespace

class Server::Listener {
 public:
  Listener(const std::string& host, std::uint16_t port, std::size_t max_body_bytes)
      : pool_{io_, max_body_bytes} {
    boost::system::error_code error;
    const auto found =
        tcp::resolver(io_).resolve(host, std::to_string(port), tcp::resolver::passive, error);
    const bool is_known = !error;
    for (const auto& entry : found) {
      acceptor_.close(error);
      if (acceptor_.open(entry.endpoint().protocol(), error)) continue;
      acceptor_.set_option(tcp::acceptor::reuse_address(cli::must_reuse_address()), error);
      if (!acceptor_.bind(entry.endpoint(), error) &&
          !acceptor_.listen(tcp::acceptor::max_listen_connections, error))
        return;
    }
    fail(
        "cannot listen on {} port {}: {}; choose another --host or --port, where 0 is any free "
        "port",
        host, port, is_known ? error.message() : "no such host");
  }

  tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }

  void run(Handler& handler) {
    cli::allow_open_files(2 * kMaxConnections);
    pool_.handler = &handler;
    signals_.async_wait(
        [this](const boost::system::error_code& /*error*/, int /*signal*/) { stop(); });
    const auto has_work = asio::make_work_guard(io_);
    while (!pool_.is_stopping || !pool_.open.empty()) {
      try {
        if (is_waiting_to_accept_ || pool_.is_stopping)
          io_.run_one();
        else
          accept();
      } catch (const std::bad_alloc&) {
        // Ignored: that connection's timer will close it, and the others may yet be served.
      }
    }
  }

 private:
  void accept() {
    if (pool_.open.size() >= kMaxConnections) return retry_soon();
    acceptor_.async_accept([this](const boost::system::error_code& error, tcp::socket socket) {
      is_waiting_to_accept_ = false;
      if (pool_.is_stopping) return;
      if (error) return retry_soon();  // for want of descriptors, as a rule
      if (pool_.open.size() >= kUsualConnections) close_one(&Connection::is_idle);
      std::make_shared<Connection>(pool_, std::move(socket))->start();
    });
    is_waiting_to_accept_ = true;
  }

  void retry_soon() {
    if (!close_one(&Connection::is_idle)) close_one(&Connection::has_stalled);
    retry_timer_.expires_after(std::chrono::milliseconds(2));
    retry_timer_.async_wait(
        [this](const boost::system::error_code& /*error*/) { is_waiting_to_accept_ = false; });
    is_waiting_to_accept_ = true;
  }

  bool close_one(bool (Connection::*may_close)() const) {
    const auto found = std::ranges::find_if(pool_.open, may_close);
    if (found == pool_.open.end()) return false;
    (*found)->close();
    return true;
  }

  void stop() {
    pool_.is_stopping = true;
    signals_.clear();
    acceptor_.close();
    for (const std::shared_ptr<Connection>& connection : std::list(pool_.open))
      if (!connection->is_answering()) connection->close();
  }

  asio::io_context io_;
  tcp::acceptor acceptor_{io_};
  asio::signal_set signals_{io_, SIGINT, SIGTERM};
  asio::steady_timer retry_timer_{io_};
  ConnectionPool pool_;
  // run() starts each wait. If a handler did, one that ran out of memory would be the last.
  bool is_waiting_to_accept_ = false;
};

Server::Server(const std::string& host, std::uint16_t port, std::size_t max_body_bytes)
    : listener_(std::make_unique<Listener>(host, port, max_body_bytes)) {}

Server::~Server() = default;

std::string Server::address() const { return listener_->endpoint().address().to_string(); }

std::string Server::url() const {
  const tcp::endpoint endpoint = listener_->endpoint();
  return endpoint.address().is_v6() ? fmt::format("http://[{}]:{}", address(), endpoint.port())
                                    : fmt::format("http://{}:{}", address(), endpoint.port());
}

void Server::run(Handler& handler) { listener_->run(handler); }

// Not asio::thread_pool, which hangs if the system refuses one of its threads.
struct Workers::Pool {
  asio::io_context io;
  asio::executor_work_guard<asio::io_context::executor_type> has_work{io.get_executor()};
  std::vector<std::thread> threads;
};

Workers::Workers(std::size_t threads) : pool_(std::make_unique<Pool>()) {
  pool_->threads.reserve(threads);
  try {
    while (pool_->threads.size() < threads)
      pool_->threads.emplace_back([&io = pool_->io] { io.run(); });
  } catch (const std::system_error&) {
    // Ignored: those that started do the work.
  }
}

Workers::~Workers() {
  pool_->io.stop();
  for (std::thread& thread : pool_->threads) thread.join();
}

void Workers::post(std::function<void()> work) {
  if (pool_->threads.empty()) return work();
  asio::post(pool_->io, std::move(work));
}

bool is_loopback_address(const std::string& host) {
  namespace ip = asio::ip;
  boost::system::error_code error;
  const ip::address address = ip::make_address(host, error);
  if (error) return false;
  if (address.is_v6() && address.to_v6().is_v4_mapped())
    return ip::make_address_v4(ip::v4_mapped, address.to_v6()).is_loopback();
  return address.is_loopback();
}

std::string base64(std::string_view bytes) {
  namespace codec = boost::beast::detail::base64;
  std::string text(codec::encoded_size(bytes.size()), '\0');
  codec::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

}  // namespace needle::http

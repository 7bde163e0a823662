#pragma once

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>  // which Asio 1.74 needs and does not include

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "serve/http/server.h"

namespace needle::http {

namespace asio = boost::asio;
using RequestParser = boost::beast::http::request_parser<boost::beast::http::string_body>;

class Connection;
class ClientExchange;

// What a server's connections share.
struct ConnectionPool {
  asio::io_context& io;
  std::size_t max_body_bytes;
  Handler* handler = nullptr;
  std::list<std::shared_ptr<Connection>> open;  // those that have been idle longest come first
  std::size_t large_body_bytes = 0;             // set aside for requests that are not yet answered
  std::atomic<bool> is_stopping = false;        // other threads read it
};

// Reads a client's requests one at a time, and writes their responses. Only the server's thread
// uses it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(ConnectionPool& pool, asio::ip::tcp::socket socket);

  // Joins the pool, which owns it until it closes.
  void start();
  void close();

  // Whether it is between two requests, so that closing it loses none.
  bool is_idle() const;
  // Whether it has had time to send a request, and has not finished one.
  bool has_stalled() const;
  bool is_answering() const { return state_ == State::answering; }

  // Bytes of the response. After the last come the next request, or the end.
  void write(const std::string& bytes, bool is_last, bool keeps_alive);

 private:
  enum class State {
    reading_head,
    reading_body,
    answering,
    lingering,  // discarding input, so that closing does not destroy a response on its way
  };

  void await_request();
  void read();
  void on_read(const boost::system::error_code& error);
  void parse();
  bool on_head();
  void refuse(Refusal refusal);
  void flush();
  void on_response_sent();
  bool reserve_body(std::size_t bytes);
  void release_body();
  void watch_answer();
  void set_timer(std::chrono::milliseconds time);
  void on_timer();

  ConnectionPool& pool_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  asio::ip::tcp::socket socket_;
  asio::steady_timer timer_;
  State state_ = State::reading_head;
  bool has_answered_ = false;
  std::chrono::steady_clock::time_point waiting_since_;

  std::string input_;
  bool is_reading_ = false;
  bool input_has_ended_ = false;
  std::optional<RequestParser> parser_;
  std::size_t head_bytes_ = 0;
  std::size_t large_body_bytes_ = 0;
  std::shared_ptr<ClientExchange> exchange_;

  std::string output_;  // waiting for the socket to take it
  bool is_writing_ = false;
  bool response_is_whole_ = false;
  bool keeps_alive_ = true;
};

}  // namespace needle::http

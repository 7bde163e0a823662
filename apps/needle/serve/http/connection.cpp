#include "serve/http/connection.h"

#include <array>
#include <stdexcept>

#include "serve/http/client_exchange.h"

namespace needle::http {
namespace {

using namespace std::chrono_literals;
using ErrorCode = boost::system::error_code;
using ParseError = boost::beast::http::error;

constexpr std::uint32_t kMaxHeadBytes = 64 << 10;

// Bodies over the first size share the second, so that many clients cannot fill the memory.
constexpr std::size_t kLargeBodyBytes = 64 << 10;
constexpr std::size_t kAllLargeBodyBytes = 64 << 20;

constexpr auto kIdleTime = 75s;
constexpr auto kRequestTime = 30s;
constexpr auto kStalledTime = 250ms;  // only while another connection waits for its place
constexpr auto kWriteTime = 10s;
constexpr auto kLingerTime = 5s;
constexpr auto kWatchTime = 2s;  // between checks that somebody still means to answer
// Tools such as nc close their sending side after the request, and still get a quick answer.
constexpr auto kHalfClosedTime = 100ms;

}  // namespace

Connection::Connection(ConnectionPool& pool, asio::ip::tcp::socket socket)
    : pool_(pool), socket_(std::move(socket)), timer_(pool.io) {}

void Connection::start() {
  place_ = pool_.open.insert(pool_.open.end(), shared_from_this());
  ErrorCode ignored;
  socket_.non_blocking(true, ignored);
  // Nagle's algorithm would hold back each event of a stream for 40 ms.
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  await_request();
}

void Connection::close() {
  if (!socket_.is_open()) return;
  const std::shared_ptr<Connection> self = shared_from_this();
  if (exchange_) exchange_->abandon();
  release_body();
  ErrorCode ignored;
  socket_.close(ignored);
  timer_.cancel();
  pool_.open.erase(place_);
}

bool Connection::is_idle() const {
  ErrorCode ignored;
  return state_ == State::lingering || (state_ == State::reading_head && has_answered_ &&
                                        !parser_->got_some() && socket_.available(ignored) == 0);
}

bool Connection::has_stalled() const {
  ErrorCode ignored;
  return !is_answering() && std::chrono::steady_clock::now() - waiting_since_ > kStalledTime &&
         socket_.available(ignored) == 0;
}

void Connection::await_request() {
  waiting_since_ = std::chrono::steady_clock::now();
  state_ = State::reading_head;
  exchange_.reset();
  head_bytes_ = 0;
  parser_.emplace();
  parser_->header_limit(kMaxHeadBytes);
  parser_->body_limit(UINT64_MAX);  // until the request is admitted
  pool_.open.splice(pool_.open.end(), pool_.open, place_);
  set_timer(input_.empty() ? kIdleTime : kRequestTime);
  parse();
}

// It goes on reading while it answers, to notice a client that leaves.
void Connection::read() {
  if (is_reading_ || input_has_ended_ || !socket_.is_open()) return;
  if (state_ == State::answering && input_.size() > kMaxHeadBytes) return;
  is_reading_ = true;
  socket_.async_wait(asio::socket_base::wait_read,
                     [self = shared_from_this()](const ErrorCode& error) { self->on_read(error); });
}

void Connection::on_read(const ErrorCode& error) {
  is_reading_ = false;
  if (error || !socket_.is_open()) return close();
  std::array<char, 1 << 16> block;  // NOLINT(*-member-init): only what is read is used
  ErrorCode failure;
  const std::size_t count = socket_.read_some(asio::buffer(block), failure);
  input_has_ended_ = failure && failure != asio::error::would_block;
  if (state_ == State::lingering) return input_has_ended_ ? close() : read();

  if (state_ == State::reading_head && !parser_->got_some() && count > 0) set_timer(kRequestTime);
  input_.append(block.data(), count);
  if (state_ != State::answering) return parse();
  if (input_has_ended_ && !is_writing_) watch_answer();
  read();
}

void Connection::parse() {
  std::size_t used = 0;
  ErrorCode error;
  // Some clients end a body with a spare line break.
  if (!parser_->got_some()) used = std::min(input_.find_first_not_of("\r\n"), input_.size());
  while (!error && used < input_.size() && !parser_->is_done()) {
    std::size_t count = 0;
    try {
      count = parser_->put(asio::buffer(input_) + used, error);
    } catch (const std::length_error&) {
      return refuse(Refusal::not_http);  // a header or a trailer of 64 KiB
    }
    used += count;
    if (parser_->is_header_done() && parser_->chunked() &&
        !reserve_body(parser_->get().body().size()))
      return refuse(Refusal::no_memory);
    // Beast's own limit is on what it is given at once.
    if (state_ == State::reading_head && (head_bytes_ += count) > kMaxHeadBytes)
      return refuse(Refusal::not_http);
    if (!error && state_ == State::reading_head && parser_->is_header_done() && !on_head()) return;
  }
  input_.erase(0, used);
  if (error == ParseError::body_limit) return refuse(Refusal::body_too_large);
  if ((error && error != ParseError::need_more) || (error && input_.size() > kMaxHeadBytes))
    return refuse(Refusal::not_http);
  if (!parser_->is_done()) {
    if (!input_has_ended_) return read();
    return parser_->got_some() ? refuse(Refusal::not_http) : close();
  }

  state_ = State::answering;
  watch_answer();
  if (parser_->keep_alive()) exchange_->allow_keep_alive();
  pool_.handler->handle(exchange_, std::move(parser_->get().body()));
  read();
}

// Returns whether the body is to be read. If not, a response is on its way.
bool Connection::on_head() {
  exchange_ = std::make_shared<ClientExchange>(pool_, weak_from_this(), parser_->get().base());
  const std::uint64_t length = parser_->content_length().value_or(0);
  if (!pool_.handler->admit(exchange_)) {
    state_ = State::answering;
    return false;
  }
  std::optional<Refusal> refusal;
  if (exchange_->header("Transfer-Encoding") && !parser_->chunked())
    refusal = Refusal::not_http;
  else if (length > pool_.max_body_bytes)
    refusal = Refusal::body_too_large;
  else if (!reserve_body(length))
    refusal = Refusal::no_memory;
  if (refusal) {
    refuse(*refusal);
    return false;
  }
  state_ = State::reading_body;
  parser_->body_limit(pool_.max_body_bytes);
  if ((length > 0 || parser_->chunked()) && exchange_->header("Expect"))
    write("HTTP/1.1 100 Continue\r\n\r\n", false, true);
  return true;
}

void Connection::refuse(Refusal refusal) {
  state_ = State::answering;
  if (!exchange_)
    exchange_ = std::make_shared<ClientExchange>(pool_, weak_from_this(), ClientExchange::Head());
  pool_.handler->refuse(exchange_, refusal);
}

// Returns whether there is room for this request's body to grow to `bytes`.
bool Connection::reserve_body(std::size_t bytes) {
  if (bytes <= kLargeBodyBytes) return true;
  const std::size_t others = pool_.large_body_bytes - large_body_bytes_;
  if (others > 0 && others + bytes > kAllLargeBodyBytes) return false;
  large_body_bytes_ = bytes;
  pool_.large_body_bytes = others + bytes;
  return true;
}

void Connection::release_body() { pool_.large_body_bytes -= std::exchange(large_body_bytes_, 0); }

void Connection::write(const std::string& bytes, bool is_last, bool keeps_alive) {
  if (!socket_.is_open()) return;
  output_ += bytes;
  response_is_whole_ = is_last;
  keeps_alive_ = keeps_alive;
  if (!is_writing_) flush();
}

void Connection::flush() {
  ErrorCode error;
  output_.erase(0, socket_.write_some(asio::buffer(output_), error));
  if (error && error != asio::error::would_block) return close();
  const bool was_waiting = std::exchange(is_writing_, !output_.empty());
  if (is_writing_) {
    set_timer(kWriteTime);
    socket_.async_wait(asio::socket_base::wait_write,
                       [self = shared_from_this()](const ErrorCode& failure) {
                         if (failure || !self->socket_.is_open()) return self->close();
                         self->flush();
                       });
  } else if (std::exchange(response_is_whole_, false)) {
    on_response_sent();
  } else if (was_waiting) {
    watch_answer();
  }
}

void Connection::on_response_sent() {
  release_body();
  has_answered_ = true;
  if (pool_.is_stopping || (input_has_ended_ && !keeps_alive_)) return close();
  if (keeps_alive_) return await_request();
  state_ = State::lingering;
  input_ = {};
  ErrorCode ignored;
  socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  set_timer(kLingerTime);
  read();
}

void Connection::set_timer(std::chrono::milliseconds time) {
  timer_.expires_after(time);
  timer_.async_wait([self = shared_from_this()](const ErrorCode& error) {
    // A timer that has run out cannot be cancelled, only set again.
    if (!error && self->timer_.expiry() <= std::chrono::steady_clock::now()) self->on_timer();
  });
}

void Connection::watch_answer() {
  set_timer(input_has_ended_ ? kHalfClosedTime : std::chrono::milliseconds(kWatchTime));
}

void Connection::on_timer() {
  if (state_ == State::answering && !is_writing_) {
    // For want of memory, whoever had the exchange may have let it go without a response.
    if (exchange_.use_count() == 1) return close();
    if (input_has_ended_) exchange_->abandon();
    set_timer(kWatchTime);
  } else if (state_ == State::reading_body ||
             (state_ == State::reading_head && parser_->got_some())) {
    refuse(Refusal::not_http);
  } else {
    close();
  }
}

}  // namespace needle::http

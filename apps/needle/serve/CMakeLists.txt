target_sources(
  needle
  PRIVATE access.cpp
          backend.cpp
          chat_request.cpp
          chat_response.cpp
          complete.cpp
          embeddings.cpp
          http_error.cpp
          item_response.cpp
          openai.cpp
          outcome.cpp
          responder.cpp
          service.cpp
          tool_choice.cpp
          worker_pool.cpp)

# A library of its own, so that Boost's headers are compiled once. Only headers of it are used.
find_package(Boost 1.74 REQUIRED CONFIG)
add_library(needle_http STATIC http/connection.cpp http/server.cpp)
target_include_directories(needle_http PRIVATE ..)
target_link_libraries(needle_http PRIVATE Boost::headers needle::formats Threads::Threads)
target_link_libraries(needle PRIVATE needle_http)

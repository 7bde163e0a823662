needle_library(
  chat
  SOURCES
    src/caches.cpp
    src/conversation.cpp
    src/decode/decode_task.cpp
    src/decode/decoder.cpp
    src/decode/explanation.cpp
    src/decode/sampler.cpp
    src/decode/verdict.cpp
    src/decode/watchers.cpp
    src/disk_cache.cpp
    src/engine.cpp
    src/language_model.cpp
    src/planner.cpp
    src/prompt.cpp
    src/shared_engine.cpp
    src/task.cpp
    src/turn_job.cpp
  PUBLIC_HEADERS
    batch.h
    conversation.h
    decode_options.h
    engine.h
    reply.h
    shared_engine.h)
target_link_libraries(needle_chat PUBLIC needle::guard needle::model needle::text needle::tools)
target_compile_definitions(needle_chat PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")

needle_library(
  chat
  SOURCES
    src/batch.cpp
    src/cache/disk_cache.cpp
    src/cache/embedder.cpp
    src/cache/model_cache.cpp
    src/cache/prefix_cache.cpp
    src/cache/tool_cache.cpp
    src/conversation.cpp
    src/decode/decode_task.cpp
    src/decode/decoder.cpp
    src/decode/explanation.cpp
    src/decode/sampler.cpp
    src/decode/text_stream.cpp
    src/decode/verdict.cpp
    src/engine.cpp
    src/executor.cpp
    src/language_model.cpp
    src/prompt/fields.cpp
    src/prompt/history_builder.cpp
    src/prompt/messages.cpp
    src/prompt/prompt.cpp
    src/reply.cpp
    src/scheduler.cpp
    src/shared_engine.cpp
    src/toolbox.cpp
    src/tools/bm25.cpp
    src/tools/catalog.cpp
    src/tools/key_map.cpp
    src/tools/offer.cpp
    src/tools/tidy_schema.cpp
    src/tools/tool_style.cpp
    src/turn/planner.cpp
    src/turn/turn_job.cpp
  PUBLIC_HEADERS
    batch.h
    conversation.h
    decode_options.h
    engine.h
    job.h
    reply.h
    toolbox.h)
target_link_libraries(needle_chat PUBLIC needle::formats needle::grammar needle::guard needle::model needle::text)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(needle_chat SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(needle_chat PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")

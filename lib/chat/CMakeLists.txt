needle_library(
  chat
  answer.cpp
  batch.cpp
  bm25.cpp
  conversation.cpp
  disk_cache.cpp
  engine.cpp
  fields.cpp
  generation.cpp
  grounding.cpp
  language_model.cpp
  messages.cpp
  model_store.cpp
  prompt.cpp
  reply.cpp
  sampler.cpp
  text_stream.cpp
  toolbox.cpp
  verdict.cpp)
target_link_libraries(needle_chat PUBLIC needle::formats needle::grammar needle::model needle::text)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(needle_chat SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(engine.cpp PROPERTIES COMPILE_DEFINITIONS NEEDLE_VERSION="${PROJECT_VERSION}")

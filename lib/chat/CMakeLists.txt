needle_library(
  chat
  answer.cpp
  batch.cpp
  bm25.cpp
  conversation.cpp
  disk_cache.cpp
  engine.cpp
  fields.cpp
  explanation.cpp
  generation.cpp
  key_map.cpp
  language_model.cpp
  messages.cpp
  model_store.cpp
  offer.cpp
  prompt.cpp
  reply.cpp
  sampler.cpp
  text_stream.cpp
  tidy_schema.cpp
  tool_style.cpp
  toolbox.cpp
  verdict.cpp)
target_link_libraries(needle_chat PUBLIC needle::formats needle::grammar needle::guard needle::model needle::text)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(needle_chat SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(engine.cpp PROPERTIES COMPILE_DEFINITIONS NEEDLE_VERSION="${PROJECT_VERSION}")

needle_library(
  grammar
  automata/dfa.cpp
  automata/format_dfa.cpp
  automata/numbers.cpp
  automata/regex_dfa.cpp
  automata/strings.cpp
  compile/compiler.cpp
  compile/objects.cpp
  compile/overlap.cpp
  compile/scalars.cpp
  compile/settle.cpp
  compile/terms.cpp
  grammar.cpp
  match/cursor.cpp
  match/cursor_scalars.cpp
  match/json_char.cpp
  match/masker.cpp
  matcher.cpp
  sampler.cpp
  schema/char_set.cpp
  schema/decimal.cpp
  schema/document.cpp
  schema/evaluate.cpp
  schema/format_conflict.cpp
  schema/formats.cpp
  schema/keyword_reader.cpp
  schema/keywords.cpp
  schema/node.cpp
  schema/pcre.cpp
  schema/references.cpp
  schema/regex.cpp
  schema/rewrite.cpp
  schema/type_words.cpp
  token_trie.cpp
  tool_list.cpp
  validator.cpp)

find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-32 REQUIRED)
target_include_directories(needle_grammar SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR})
target_link_libraries(
  needle_grammar
  PUBLIC needle::formats
  PRIVATE ${PCRE2_LIBRARY})

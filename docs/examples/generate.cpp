// generate ARCHIVE TOOLS_JSON REQUEST
#include "needle/chat/conversation.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  needle::Engine engine(needle::Archive::open(argv[1]));
  needle::Conversation chat(engine,
                            std::make_shared<needle::Toolbox>(needle::parse_tools(argv[2])));
  fmt::print("with the grammar: {}\n", needle::Json(chat.ask(argv[3]).calls).dump());
  chat.reset();
  fmt::print("without: {}\n", chat.ask(argv[3], {.grammar = false}).text);
}

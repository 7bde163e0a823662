// encode_texts ARCHIVE prints a line of ids for each NUL-terminated text on standard input. It lets
// test/cli/test_tokenizer_agreement.py try thousands of texts in one process.
#include <iostream>
#include <string>

#include "needle/formats/archive.h"
#include "needle/text/tokenizer.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const needle::Tokenizer tokenizer(needle::Archive::open(argv[1]).tokenizer().value());
  for (std::string text; std::getline(std::cin, text, '\0');) {
    for (const needle::TokenId id : tokenizer.encode(text)) std::cout << id << ' ';
    std::cout << '\n';
  }
}

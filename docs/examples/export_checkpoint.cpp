// export_checkpoint CHECKPOINT TOKENIZER ARCHIVE
#include "needle/export/build.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  needle::Source source(needle::Checkpoint::open(argv[1]));
  source.set_tokenizer(argv[2]);
  const needle::Build build = needle::build_archive(source, {.bits = needle::BitsMap::parse("4")});
  build.save(argv[3]);
  fmt::print("wrote {} bytes\n", build.archive.bytes().size());
}

/* Answers its argument with the model that NEEDLE_MODEL names, and that model's tools. */
#include <needle/needle.h>
#include <stdio.h>

int main(int argc, char** argv) {
  static char out[65536];
  if (argc != 2) return 2;
  const int failed = needle_init(NULL, NULL, NULL) < 0 ||
                     needle_complete(argv[1], NULL, 0, 512, out, sizeof out) < 0;
  puts(failed ? needle_last_error() : out);
  return failed;
}

/* The header must be C as well. */
#include <needle/needle.h>
#include <stddef.h>

int complete_from_c(const char* input, char* out, int capacity) {
  return needle_complete(input, NULL, 0, 512, out, capacity);
}

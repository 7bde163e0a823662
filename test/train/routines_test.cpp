#include "dense/routines.h"

#include "needle/formats/io/file.h"
#include "support/catch.h"

namespace needle::train {
namespace {

#if defined(__x86_64__) && defined(__linux__)
TEST_CASE("training uses the widest vectors that the processor lists", "[serial]") {
  const std::string flags = read_text_file("/proc/cpuinfo");
  const auto has = [&](const char* flag) { return flags.find(flag) != std::string::npos; };
  CHECK((&routines() == &kAvx512Routines) == has(" avx512dq "));
  CHECK((&routines() == &kAvx2Routines) == (has(" avx2 ") && !has(" avx512dq ")));
}
#endif

}  // namespace
}  // namespace needle::train

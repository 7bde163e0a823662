// What every system's files must do.
#include "needle/formats/io/file.h"

#include <chrono>
#include <fstream>
#include <future>

#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

std::ptrdiff_t files_in(const test::TemporaryFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

TEST_CASE("a file is replaced whole, or not at all") {
  const test::TemporaryFolder folder;
  const std::filesystem::path path = folder.write("modèle 模型", "old");

  SECTION("abandoned") {
    AtomicFile(path).write(bytes_of("new"));
    CHECK(read_text_file(path) == "old");
  }
  SECTION("committed, under a reader") {
    const Blob mapped = map_file(path);
    write_file(path, bytes_of("new\n"));
    CHECK(text_of(map_file(path).bytes) == "new\n");
    CHECK(text_of(mapped.bytes) == "old");
    CHECK_NOTHROW(expect_unchanged(mapped));
  }
  CHECK(files_in(folder) == 1);
}

TEST_CASE("what cannot be written is named, and leaves nothing") {
  const test::TemporaryFolder folder;
  CHECK_THROWS_WITH(write_file(folder.path() / "absent" / "é", {}),
                    mentions("é: cannot write: No such file"));
  CHECK_THROWS_WITH(write_file(folder.path(), {}), mentions("cannot write: Is a directory"));
  CHECK(files_in(folder) == 0);
}

TEST_CASE("a write to a mapped file is noticed") {
  const test::TemporaryFolder folder;
  const std::filesystem::path path = folder.write("file", "old");
  std::filesystem::last_write_time(path,
                                   std::filesystem::last_write_time(path) - std::chrono::hours(1));
  const Blob mapped = map_file(path);
  std::fstream(path, std::ios::in | std::ios::out) << "new";
  CHECK_THROWS_WITH(expect_unchanged(mapped), mentions("file changed while it was in use"));
}

TEST_CASE("a locked file is appended to, by one writer at a time") {
  const test::TemporaryFolder folder;
  const std::filesystem::path path = folder.write("partial", "a");
  std::promise<void> is_waiting;
  std::future<std::uint64_t> second_size;
  {
    io::File first = io::File::locked(path, [] { FAIL("nobody else has it"); });
    second_size = std::async(std::launch::async, [&] {
      return io::File::locked(path, [&] { is_waiting.set_value(); }).status().size;
    });
    is_waiting.get_future().wait();
    first.write(bytes_of("b"));
    CHECK(read_text_file(path) == "ab");
    first.clear();
    first.write(bytes_of("c"));
    first.move_to(folder.path() / "whole");
  }
  CHECK(second_size.get() == 0);
  CHECK(read_text_file(folder.path() / "whole") == "c");
}

}  // namespace
}  // namespace needle

// What only POSIX allows: files that are cut short under a reader, links, and forks that die.
#include <chrono>
#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "needle/formats/archive.h"
#include "needle/formats/io/file.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

namespace fs = std::filesystem;

Bytes copy_of(ByteSpan bytes) { return {bytes.begin(), bytes.end()}; }

// A copy of the demo, dated back so that any write moves its time.
struct ModelFile {
  ModelFile() {
    Bytes bytes = copy_of(map_file(test::project_path("apps/demo/gen3/demo.cact")).bytes);
    append_bytes(bytes, make_trailer(bytes, {.tools = R"([{"name":"a"}])"}));
    content = text_of(bytes);
    path = folder.write("m.cact", content);
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  }

  void overwrite() const { std::ofstream(path) << std::string(content.size(), '\xFF'); }

  test::TemporaryFolder folder;
  std::string content;
  fs::path path;
};

TEST_CASE("an archive overwritten in place is reported, and keeps what was checked") {
  const ModelFile file;
  const Archive archive = Archive::open(file.path);
  const Archive copy = archive.in_memory();
  const Bytes tokenizer = copy_of(archive.tokenizer()->bytes);
  const Bytes permutation = copy_of(archive.tensor(Role::hada_p1).bytes);
  archive.expect_unchanged();

  SECTION("by as many bytes") { file.overwrite(); }
  SECTION("by as many bytes, keeping its time") {
    const auto time = fs::last_write_time(file.path);
    const auto status_time = [&] {
      struct stat status {};
      REQUIRE(::stat(file.path.c_str(), &status) == 0);
      return status.st_ctime;
    };
    // The file system's clock is coarse, so repeat until it has moved on.
    for (const auto first = status_time(); status_time() == first; ::usleep(10'000)) {
      file.overwrite();
      fs::last_write_time(file.path, time);
    }
  }
  SECTION("cut short, read, and put back") {
    const auto time = fs::last_write_time(file.path);
    fs::resize_file(file.path, 0);
    CHECK(archive.bytes().back() + archive.bytes().front() == 0);
    std::ofstream(file.path) << file.content;
    fs::last_write_time(file.path, time);
  }

  CHECK_THROWS_WITH(archive.expect_unchanged(), mentions("m.cact changed while it was in use"));
  CHECK_THROWS_WITH(archive.in_memory(), mentions("m.cact changed"));
  CHECK((copy_of(archive.tokenizer()->bytes) == tokenizer));
  CHECK((copy_of(archive.tensor(Role::hada_p1).bytes) == permutation));
  CHECK(archive.tools() == R"([{"name":"a"}])");
  copy.expect_unchanged();
  CHECK((text_of(copy.bytes()) == file.content));
}

TEST_CASE("a file that is renamed, replaced by a rename or made private has not changed") {
  const ModelFile file;
  const Archive archive = Archive::open(file.path);
  fs::permissions(file.path, fs::perms::owner_read);
  fs::rename(file.path, file.folder.path() / "old");
  fs::rename(file.folder.write("new", "other"), file.folder.path() / "old");
  CHECK_NOTHROW(archive.expect_unchanged());
  CHECK((text_of(archive.bytes()) == file.content));
}

TEST_CASE("a change is reported in place of the damage that it seems to be") {
  const ModelFile file;
  const Blob mapped = map_file(file.path);
  fs::resize_file(file.path, 0);
  CHECK_THROWS_WITH(Archive::parse(mapped), mentions("m.cact changed"));
}

TEST_CASE("a bus error in someone else's mapping still ends the process") {
  const ModelFile file;
  const Blob guarded = map_file(file.path);
  const pid_t child = ::fork();
  if (child == 0) {
    ::close(STDERR_FILENO);  // where a sanitizer would report it
    void* other =
        ::mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, ::open(file.path.c_str(), O_RDONLY), 0);
    fs::resize_file(file.path, 0);
    ::_exit(*static_cast<volatile char*>(other));
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK((WIFSIGNALED(status) ? WTERMSIG(status) == SIGBUS : WEXITSTATUS(status) != 0));
}

TEST_CASE("a writer that is killed leaves the old file") {
  const test::TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  const pid_t child = ::fork();
  if (child == 0) {
    AtomicFile file(path);
    file.write(bytes_of("new"));
    ::raise(SIGKILL);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(WIFSIGNALED(status));
  CHECK(read_text_file(path) == "old");
}

TEST_CASE("a file that is written through a link keeps its permissions") {
  const test::TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, kPrivate);
  fs::create_symlink(path, folder.path() / "link");
  write_file(folder.path() / "link", bytes_of("new"));
  CHECK(read_text_file(path) == "new");
  CHECK(fs::status(path).permissions() == kPrivate);
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 2);
}

TEST_CASE("a write removes the temporary files of dead writers, and no others") {
  const test::TemporaryFolder folder;
  const fs::path dead = folder.write(".needle-1-0.tmp", "left over");
  const fs::path live = folder.write(".needle-1-1.tmp", "in progress");
  const fs::path unrelated = folder.write(".needle-notes.tmp", "mine");
  const int writer = ::open(live.c_str(), O_WRONLY);
  REQUIRE(::flock(writer, LOCK_EX) == 0);

  AtomicFile first(folder.path() / "first");
  first.write(bytes_of("1"));
  AtomicFile(folder.path() / "second").commit();
  first.commit();
  CHECK(read_text_file(folder.path() / "first") == "1");
  CHECK(!fs::exists(dead));
  CHECK(fs::exists(live));

  ::close(writer);
  AtomicFile(folder.path() / "second").commit();
  CHECK(!fs::exists(live));
  CHECK(fs::exists(unrelated));
}

}  // namespace
}  // namespace needle

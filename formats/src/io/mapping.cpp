#include <algorithm>
#include <array>
#include <atomic>
#include <new>

#include <sys/mman.h>

#include "io/bus_guard.h"
#include "io/descriptor.h"
#include "needle/formats/io/file.h"

namespace needle {
namespace io {
namespace {

struct FileTimes {
  explicit FileTimes(const struct stat& status)
#ifdef __APPLE__
      : modified(parts(status.st_mtimespec)),
        status_changed(parts(status.st_ctimespec)){}
#else
      : modified(parts(status.st_mtim)), status_changed(parts(status.st_ctim)) {
  }
#endif

        using Time = std::pair<std::int64_t, std::int64_t>;
  static Time parts(const timespec& time) { return {time.tv_sec, time.tv_nsec}; }

  Time modified;
  Time status_changed;
};

struct Unmap {
  std::size_t size;
  void operator()(void* address) const { ::munmap(address, size); }
};
using MappedPages = std::unique_ptr<void, Unmap>;

class Mapping {
 public:
  Mapping(MappedPages pages, Descriptor file, const struct stat& status, std::string name)
      : pages_(std::move(pages)),
        file_(std::move(file)),
        name_(std::move(name)),
        guard_(bytes()),
        times_(status),
        sample_(read_sample()) {}

  ByteSpan bytes() const {
    return {static_cast<const std::uint8_t*>(pages_.get()), pages_.get_deleter().size};
  }

  void expect_unchanged() const {
    if (has_changed_ || guard_.has_faulted() || differs_on_disk()) fail_as_changed();
  }

  // Reads through the descriptor, so that the mapped pages do not become resident as well.
  void copy(ByteSpan part, std::uint8_t* out) const {
    for (std::size_t done = 0; done < part.size();) {
      const ssize_t count = ::pread(file_.get(), out + done, part.size() - done,
                                    static_cast<off_t>(&part[done] - bytes().data()));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail("{}: cannot read: {}", name_, last_error());
      if (count == 0) fail_as_changed();
      done += count;
    }
  }

 private:
  static constexpr std::size_t kSamplePlaces = 16;
  using Sample = std::array<std::array<std::uint8_t, 64>, kSamplePlaces>;

  // A few bytes from evenly spaced places. What cannot be read stays zero.
  Sample read_sample() const {
    Sample sample{};
    for (std::size_t i = 0; i < kSamplePlaces; ++i) {
      const auto offset = static_cast<off_t>(bytes().size() / kSamplePlaces * i);
      if (::pread(file_.get(), sample[i].data(), sample[i].size(), offset) < 0) break;
    }
    return sample;
  }

  bool differs_on_disk() const {
    struct stat status {};
    if (::fstat(file_.get(), &status) != 0) return true;
    const FileTimes times(status);
    if (static_cast<std::size_t>(status.st_size) != bytes().size()) return true;
    if (times.modified != times_.modified) return true;
    // `cp -p` can leave the size and the time of modification as they were. It moves the time of
    // the last status change, but so do a rename and a chmod. The sample tells these apart.
    return times.status_changed != times_.status_changed && read_sample() != sample_;
  }

  [[noreturn]] void fail_as_changed() const {
    has_changed_ = true;
    fail("{} changed while it was in use; try again, and replace it with `mv` instead of `cp`",
         name_);
  }

  MappedPages pages_;
  Descriptor file_;
  std::string name_;
  BusGuard guard_;  // after pages_, so that it is gone before they are
  FileTimes times_;
  Sample sample_;
  mutable std::atomic<bool> has_changed_ = false;  // for good, even if the file is put back
};

// A Blob's owner has no type, but std::get_deleter can recognise this deleter in it.
struct DeleteMapping {
  void operator()(const Mapping* mapping) const { delete mapping; }
};

const Mapping* mapping_of(const Blob& blob) {
  if (std::get_deleter<DeleteMapping>(blob.owner) == nullptr) return nullptr;
  return static_cast<const Mapping*>(blob.owner.get());
}

}  // namespace

Blob map_descriptor(Descriptor file, const struct stat& status, std::string name) {
  const auto size = static_cast<std::size_t>(status.st_size);
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) fail("cannot map {} bytes: {}", size, last_error());
  MappedPages pages(address, Unmap{size});
  const std::shared_ptr<const Mapping> mapping(
      new Mapping(std::move(pages), std::move(file), status, std::move(name)), DeleteMapping{});
  return {mapping->bytes(), mapping};
}

}  // namespace io

void expect_unchanged(const Blob& file) {
  if (const io::Mapping* mapping = io::mapping_of(file)) mapping->expect_unchanged();
}

void read_in_pieces(const Blob& file, const std::function<void(ByteSpan)>& visit) {
  const io::Mapping* mapping = io::mapping_of(file);
  if (mapping == nullptr) return visit(file.bytes);
  Bytes buffer(std::size_t{96} << 10);
  for (std::size_t done = 0; done < file.bytes.size(); done += buffer.size()) {
    buffer.resize(std::min(buffer.size(), file.bytes.size() - done));
    mapping->copy(file.bytes.subspan(done, buffer.size()), buffer.data());
    visit(buffer);
  }
  mapping->expect_unchanged();
}

void release_pages(const Blob& part) {
  const io::Mapping* mapping = io::mapping_of(part);
  if (mapping == nullptr) return;
  const std::uint8_t* start = mapping->bytes().data();
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<std::size_t>(part.bytes.data() - start);
  const std::size_t first = (offset + page - 1) / page * page;
  const std::size_t end = (offset + part.bytes.size()) / page * page;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it writes nothing
  if (first < end) ::madvise(const_cast<std::uint8_t*>(start) + first, end - first, MADV_DONTNEED);
}

Blob copy_if_mapped(const Blob& file) {
  const io::Mapping* mapping = io::mapping_of(file);
  if (mapping == nullptr) return file;
  // Tensors are aligned to cache lines within a file, and the kernels are faster if that holds.
  static constexpr std::align_val_t kAlignment{64};
  const std::shared_ptr<void> memory(::operator new(file.bytes.size(), kAlignment),
                                     [](void* held) { ::operator delete(held, kAlignment); });
  auto* bytes = static_cast<std::uint8_t*>(memory.get());
  mapping->copy(file.bytes, bytes);
  mapping->expect_unchanged();
  return {{bytes, file.bytes.size()}, memory};
}

}  // namespace needle

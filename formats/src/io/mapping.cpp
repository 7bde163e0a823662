#include "io/mapping.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <new>

#include "needle/formats/io/file.h"

namespace needle {
namespace io {
namespace {

class Mapping {
 public:
  Mapping(File file, std::string name)
      : file_(std::move(file)),
        name_(std::move(name)),
        status_(file_.status()),
        pages_(file_, static_cast<std::size_t>(status_.size)),
        sample_(read_sample()) {}

  const MappedPages& pages() const { return pages_; }
  ByteSpan bytes() const { return pages_.bytes(); }

  void expect_unchanged() const {
    if (has_changed_ || pages_.has_faulted() || within(name_, [this] { return differs_on_disk(); }))
      fail_as_changed();
  }

  // Reads from the file, so that the mapped pages do not become resident as well.
  void copy(ByteSpan part, std::uint8_t* out) const {
    for (std::size_t done = 0; done < part.size();) {
      const std::size_t count = within(name_, [&] {
        return file_.read_at(&part[done] - bytes().data(), {out + done, part.size() - done});
      });
      if (count == 0) fail_as_changed();
      done += count;
    }
  }

 private:
  static constexpr std::size_t kSamplePlaces = 16;
  using Sample = std::array<std::array<std::uint8_t, 64>, kSamplePlaces>;

  // A few bytes from evenly spaced places.
  Sample read_sample() const {
    Sample sample{};
    for (std::size_t i = 0; i < kSamplePlaces; ++i)
      file_.read_at(bytes().size() / kSamplePlaces * i, sample[i]);
    return sample;
  }

  bool differs_on_disk() const {
    const FileStatus now = file_.status();
    if (now.size != status_.size || now.modified != status_.modified) return true;
    // `cp -p` can leave the size and the time of modification as they were. It moves the time of
    // the last status change, but so do a rename and a chmod. The sample tells these apart.
    return now.status_changed != status_.status_changed && read_sample() != sample_;
  }

  [[noreturn]] void fail_as_changed() const {
    has_changed_ = true;
    fail("{} changed while it was in use; try again, and replace it with `mv` instead of `cp`",
         name_);
  }

  File file_;
  std::string name_;
  FileStatus status_;
  MappedPages pages_;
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

Blob map_whole(File file, std::string name) {
  const std::shared_ptr<const Mapping> mapping(new Mapping(std::move(file), std::move(name)),
                                               DeleteMapping{});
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
  if (const io::Mapping* mapping = io::mapping_of(part)) mapping->pages().release(part.bytes);
}

void expect_scattered_reads(const Blob& part) {
  if (const io::Mapping* mapping = io::mapping_of(part))
    mapping->pages().expect_scattered_reads(part.bytes);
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

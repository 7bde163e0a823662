#include "needle/formats/checkpoint/zip.h"

#include "needle/formats/digest.h"

namespace needle {
namespace {

// Each follows a four-byte signature.
#pragma pack(push, 1)
struct EndRecord {
  std::uint16_t disk, directory_disk, members_here, members;
  std::uint32_t directory_size, directory_offset;
};
struct Zip64Locator {
  std::uint32_t disk;
  std::uint64_t end_offset;
  std::uint32_t disks;
};
struct Zip64EndRecord {
  std::uint64_t size;
  std::uint32_t versions, disk, directory_disk;
  std::uint64_t members_here, members, directory_size, directory_offset;
};
struct LocalHeader {
  std::uint16_t version, flags, method;
  std::uint32_t modified, crc, stored_size, size;
  std::uint16_t name_length, extra_length;
};
struct DirectoryEntry {
  std::uint16_t made_by;
  LocalHeader header;
  std::uint16_t comment_length, disk, internal_attributes;
  std::uint32_t external_attributes, offset;
};
#pragma pack(pop)

ByteReader reader_at(ByteSpan file, std::uint64_t offset) {
  ByteReader reader(file);
  reader.take(offset, "what comes before a zip record");
  return reader;
}

template <typename Record>
Record read_record(ByteReader& reader, std::string_view signature, std::string_view what) {
  const std::size_t offset = reader.offset();
  if (text_of(reader.take(4, what)) != signature)
    fail("the zip is damaged at byte {}; expected {} there", offset, what);
  return reader.read<Record>(what);
}

struct Directory {
  std::uint64_t offset;
  std::uint64_t members;
};

Directory find_directory(ByteSpan file) {
  constexpr std::size_t kLongestTail = 22 + 65535;  // the record, and a comment
  const std::size_t tail = file.size() - std::min(file.size(), kLongestTail);
  std::size_t end = text_of(file).substr(tail).rfind("PK\5\6");
  if (end == std::string_view::npos)
    fail("the zip is cut off at byte {}; expected it to end with a directory", file.size());
  end += tail;

  constexpr std::size_t kLocatorSize = 4 + sizeof(Zip64Locator);
  if (end < kLocatorSize || text_of(file).substr(end - kLocatorSize, 4) != "PK\6\7") {
    const auto record = reader_at(file, end + 4).read<EndRecord>("the zip's end record");
    return {record.directory_offset, record.members};
  }
  reader_at(file, end).take(22, "the zip's end record");
  const auto locator = reader_at(file, end - sizeof(Zip64Locator)).read<Zip64Locator>("a locator");
  ByteReader reader = reader_at(file, locator.end_offset);
  const auto record = read_record<Zip64EndRecord>(reader, "PK\6\6", "the Zip64 end record");
  return {record.directory_offset, record.members};
}

// The extra field that holds each value too large for the entry's 32 bits.
ByteSpan zip64_values(ByteSpan extra) {
  for (ByteReader reader(extra); reader.remaining() >= 4;) {
    const auto id = reader.read<std::uint16_t>("an extra field");
    const auto length = reader.read<std::uint16_t>("an extra field");
    const ByteSpan content = reader.take(length, "an extra field");
    if (id == 1) return content;
  }
  return {};
}

ZipMember read_member(ByteSpan file, ByteReader& directory) {
  const auto entry = read_record<DirectoryEntry>(directory, "PK\1\2", "a directory entry");
  const std::string_view name = text_of(directory.take(entry.header.name_length, "a name"));
  ByteReader large(zip64_values(directory.take(entry.header.extra_length, "extra fields")));
  directory.take(entry.comment_length, "a comment");
  if (entry.header.method != 0 || (entry.header.flags & 1) != 0)
    fail(
        "the zip's member {} is compressed or encrypted; expected it stored as torch.save does "
        "(if this zip holds a checkpoint, unpack it first)",
        name);

  const auto widen = [&](std::uint32_t value) -> std::uint64_t {
    return value == UINT32_MAX ? large.read<std::uint64_t>("a Zip64 field") : value;
  };
  const std::uint64_t size = widen(entry.header.size);
  widen(entry.header.stored_size);
  ByteReader reader = reader_at(file, widen(entry.offset));
  const auto local = read_record<LocalHeader>(reader, "PK\3\4", "a member's header");
  reader.take(std::size_t{local.name_length} + local.extra_length, "a member's name");
  return {name, reader.take(size, name), entry.header.crc};
}

}  // namespace

std::vector<ZipMember> read_zip(ByteSpan file) {
  const Directory directory = find_directory(file);
  ByteReader reader = reader_at(file, directory.offset);
  std::vector<ZipMember> members;
  std::size_t total = 0;
  while (members.size() < directory.members) {
    total += members.emplace_back(read_member(file, reader)).bytes.size();
    if (total > file.size()) fail("the zip's members overlap; expected each to have its own bytes");
  }
  return members;
}

void check_crc(const ZipMember& member) {
  if (member.crc == 0) return;
  const std::uint32_t computed = crc32(member.bytes);
  if (computed != member.crc)
    fail("the zip's member {} is damaged: its checksum is {:08x}, and the directory says {:08x}",
         member.name, computed, member.crc);
}

}  // namespace needle

#include "needle/chat/toolbox.h"

#include "tools/catalog.h"

namespace needle {
namespace {

std::size_t heap_bytes(const Json& value) {
  if (value.is_string()) return value.as_string().capacity();
  std::size_t bytes = 0;
  if (value.is_array())
    for (const Json& item : value.as_array()) bytes += sizeof item + heap_bytes(item);
  if (value.is_object())
    for (const Json::Member& member : value.as_object())
      bytes += sizeof member + member.key.capacity() + heap_bytes(member.value);
  return bytes;
}

}  // namespace

Toolbox::Toolbox(ToolList list, ToolboxOptions options)
    : list_(std::move(list)),
      options_(options),
      catalog_(std::make_unique<chat::Catalog>(list_, options)) {}

Toolbox::Toolbox(Toolbox&& other) noexcept = default;
Toolbox& Toolbox::operator=(Toolbox&& other) noexcept = default;
Toolbox::~Toolbox() = default;

chat::Catalog& Toolbox::catalog(int generation) {
  if (generation != catalog_->generation()) {
    ToolboxOptions other = options_;
    other.generation = generation;
    catalog_ = std::make_unique<chat::Catalog>(list_, other);
  }
  return *catalog_;
}

std::size_t Toolbox::bytes() const {
  // A tool is held as it was given, and in the catalog as the caller's and as the model's.
  constexpr std::size_t kCopies = 3;
  constexpr std::size_t kIndexBytesPerByte = 16;
  std::size_t bytes = catalog_->compiled_bytes();
  for (const Tool& tool : list_.tools)
    bytes += kCopies * (sizeof tool + heap_bytes(tool.parameters) + tool.declared.size()) +
             (kCopies + kIndexBytesPerByte) * tool.rendered.size();
  for (const ToolList::Unreadable& entry : list_.unreadable)
    bytes += 2 * (entry.text.size() + entry.reason.size());
  return bytes;
}

}  // namespace needle

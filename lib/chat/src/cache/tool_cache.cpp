#include "needle/chat/cache/tool_cache.h"

namespace needle::chat {
namespace {

Digest key_of(const ToolList& list, const ToolboxOptions& options) {
  Json::Array parts{options.max_tools,   options.calls.least,      options.calls.most,
                    options.local_times, to_string(options.style), options.generation,
                    list.warnings};
  for (const Tool& tool : list.tools)
    parts.emplace_back(
        Json::Array{tool.rendered, tool.declared, tool.triggers, tool.extracts, tool.is_read_only});
  for (const ToolList::Unreadable& entry : list.unreadable)
    parts.emplace_back(Json::Array{entry.place, entry.text});
  return digest_of(bytes_of(Json(std::move(parts)).dump()));
}

}  // namespace

std::shared_ptr<Toolbox> ToolCache::find(const ToolList& list, const ToolboxOptions& options) {
  const Digest key = key_of(list, options);
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Toolbox>* kept = toolboxes_.find(key);
  return kept != nullptr ? *kept : nullptr;
}

std::shared_ptr<Toolbox> ToolCache::get(const ToolList& list, const ToolboxOptions& options) {
  if (std::shared_ptr<Toolbox> kept = find(list, options)) return kept;
  const Digest key = key_of(list, options);
  auto toolbox = std::make_shared<Toolbox>(list, options);
  const std::size_t bytes = toolbox->bytes();
  const std::lock_guard lock(mutex_);
  toolboxes_.insert(key, toolbox, bytes);
  return toolbox;
}

}  // namespace needle::chat

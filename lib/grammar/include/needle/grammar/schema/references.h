// Finding what a $ref names, inside one document.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "needle/formats/json.h"

namespace needle::schema {

struct Resource;

struct Location {
  const Json* value;
  std::string pointer;  // from the root of the document
  const Resource* resource;
};

// The root, or a schema with an $id.
struct Resource {
  std::string uri;
  Location root;
  std::map<std::string, Location> anchors;
  std::map<std::string, Location> dynamic_anchors;  // $recursiveAnchor has the empty name
};

// `pointer` with one more key.
std::string pointer_to(std::string_view pointer, std::string_view key);

// The document must outlive this.
class References {
 public:
  explicit References(const Json& root);
  References(const References&) = delete;
  References& operator=(const References&) = delete;

  bool is_draft_3() const { return is_draft_3_; }
  bool is_draft_4() const { return is_draft_4_; }  // or earlier
  bool ref_hides_siblings() const { return ref_hides_siblings_; }

  // The root comes first.
  const std::deque<Resource>& resources() const { return resources_; }

  // `value` lies directly inside `parent`, under `key`.
  Location child(const Location& parent, std::string_view key, const Json& value) const;

  // `from` is the pointer to the schema that holds the reference.
  std::optional<Location> resolve(std::string_view reference, const Resource& base,
                                  std::string_view from) const;

 private:
  // The definitions that have one name.
  struct Namesakes {
    std::map<std::string, Location, std::less<>> by_holder;  // the pointer to the schema with $defs
    bool are_alike = true;

    // That of the closest schema around `from`. Failing that, any one, if they do not differ.
    const Location* nearest(std::string_view from) const;
  };

  void note_definitions(const Json& schema, const std::string& pointer, const Resource* resource);
  std::optional<Location> find_definition(std::string_view fragment, std::string_view from) const;
  std::optional<Location> follow(Location at, std::string_view pointer) const;
  void index(const Json& value, std::string& pointer, Resource* resource, bool is_schema);
  Resource* identify(const Json& schema, const std::string& pointer, Resource* resource);
  std::optional<Location> find_fragment(const Resource& resource,
                                        const std::string& fragment) const;
  const Json* find_child(const Json& parent, const std::string& key) const;

  bool is_draft_3_ = false;
  bool is_draft_4_ = false;
  bool ref_hides_siblings_ = false;
  std::deque<Resource> resources_;
  std::map<std::string, const Resource*> by_uri_;
  std::map<const Json*, const Resource*> by_root_;
  std::map<std::string, Namesakes> definitions_;
  // The members of each object that a pointer has passed through. There may be thousands.
  mutable std::map<const Json*, std::map<std::string_view, const Json*>> members_;
};

}  // namespace needle::schema

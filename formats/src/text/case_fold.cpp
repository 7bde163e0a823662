// Apart from unicode.cpp, so that only the programs that fold case need utf8proc to link.
#include <cstdlib>
#include <memory>
#include <new>

#include <utf8proc.h>

#include "needle/formats/text/unicode.h"

namespace needle {

std::string case_folded(std::string_view text) {
  const std::string whole = repair_utf8(text);
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(whole.data()), std::ssize(whole), &folded,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  if (length < 0) throw std::bad_alloc();  // the only failure on well-formed text
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(folded, &std::free);
  return {reinterpret_cast<const char*>(folded), static_cast<std::size_t>(length)};
}

}  // namespace needle

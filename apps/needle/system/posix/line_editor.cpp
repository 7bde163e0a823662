// libedit is loaded only for a conversation, so that no other command pays for it. Without it,
// lines are read plain.
#include "input/line_editor.h"

#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cstdlib>

#include <dlfcn.h>
#include <histedit.h>
#include <spdlog/spdlog.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "needle/formats/error.h"
#include "output/console.h"
#include "system/process.h"

namespace needle::cli {
namespace {

constexpr int kLinesOfHistory = 1000;
#ifdef __APPLE__
constexpr const char* kUtf8Locale = "UTF-8";
#else
constexpr const char* kUtf8Locale = "C.UTF-8";
#endif

void* open_libedit() {
  for (const char* name : {"libedit.so.2", "libedit.so.0", "libedit.3.dylib"})
    if (void* library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  fail("cannot load libedit (on Debian: apt install libedit2)");
}

template <typename Function>
Function* from_libedit(const char* name) {
  static void* const library = open_libedit();
  void* symbol = ::dlsym(library, name);
  if (symbol == nullptr) fail("libedit has no {}", name);
  return reinterpret_cast<Function*>(symbol);
}

// libedit drops what the locale cannot spell, and our text is UTF-8 whatever the locale is. This
// makes the thread's locale UTF-8 while it lives.
class Utf8Locale {
 public:
  Utf8Locale() : before_(::uselocale(utf8())) {}
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { ::uselocale(before_); }

 private:
  static locale_t utf8() {
    static locale_t locale = ::newlocale(LC_CTYPE_MASK, kUtf8Locale, nullptr);
    if (locale == nullptr) fail("there is no {} locale", kUtf8Locale);
    return locale;
  }

  locale_t before_;
};

bool can_draw_on_stderr() {
  const char* terminal = std::getenv("TERM");
  return is_terminal(Stream::error) && terminal != nullptr && std::string_view(terminal) != "dumb";
}

}  // namespace

class LineEditor::Libedit {
 public:
  Libedit() {
    const Utf8Locale locale;
    history_.reset(history_init_());
    editor_.reset(el_init_("needle", stdin, stderr, stderr));
    if (!history_ || !editor_) fail("libedit cannot start");
    HistEvent event;
    history_call_(history_.get(), &event, H_SETSIZE, kLinesOfHistory);
    history_call_(history_.get(), &event, H_SETUNIQUE, 1);
    el_set_(editor_.get(), EL_EDITOR, "emacs");
    el_set_(
        editor_.get(), EL_PROMPT, +[](EditLine* /*editor*/) { return kPrompt; });
    el_set_(editor_.get(), EL_HIST, history_call_, history_.get());
    el_set_(editor_.get(), EL_SIGNAL, 1);  // so that Ctrl-C leaves the terminal as it was
    el_source_(editor_.get(), nullptr);    // the user's ~/.editrc
  }

  std::optional<Line> next() {
    const Utf8Locale locale;
    int count = 0;
    const char* typed = el_gets_(editor_.get(), &count);
    while (count < 0 && errno == EINTR) typed = el_gets_(editor_.get(), &count);
    if (typed == nullptr) return std::nullopt;
    Line line{++lines_, typed};
    if (line.text.ends_with('\n')) line.text.pop_back();
    HistEvent event;
    if (!line.is_blank()) history_call_(history_.get(), &event, H_ENTER, line.text.c_str());
    return line;
  }

 private:
  decltype(&el_init) el_init_ = from_libedit<decltype(el_init)>("el_init");
  decltype(&el_set) el_set_ = from_libedit<decltype(el_set)>("el_set");
  decltype(&el_source) el_source_ = from_libedit<decltype(el_source)>("el_source");
  decltype(&el_gets) el_gets_ = from_libedit<decltype(el_gets)>("el_gets");
  decltype(&history_init) history_init_ = from_libedit<decltype(history_init)>("history_init");
  decltype(&history) history_call_ = from_libedit<decltype(history)>("history");

  std::unique_ptr<History, void (*)(History*)> history_{
      nullptr, from_libedit<decltype(history_end)>("history_end")};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{nullptr,
                                                         from_libedit<decltype(el_end)>("el_end")};
  std::size_t lines_ = 0;
};

LineEditor::LineEditor() {
  try {
    if (can_draw_on_stderr()) libedit_ = std::make_unique<Libedit>();
  } catch (const Error& error) {
    spdlog::warn("there is no line editing: {}", error.what());
  }
}

LineEditor::~LineEditor() = default;

std::optional<Line> LineEditor::next() {
  if (libedit_) return libedit_->next();
  print_aside(kPrompt);
  return plain_.next();
}

}  // namespace needle::cli

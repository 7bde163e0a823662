// What the program asks of the operating system. The folders posix and windows each implement this,
// and input/line_editor.h.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace needle::cli {

// Call it first. Returns the arguments after the program's name; on Windows, in UTF-8.
std::vector<std::string> start_process(int argc, char** argv);

enum class Stream { input, output, error };

bool is_terminal(Stream stream);

// In columns, if standard error is a terminal that tells.
std::optional<std::size_t> terminal_width();

// Writes all of the text at once, as it is. Returns false if the reader has gone. Any other failure
// is an Error.
bool write_text(Stream stream, std::string_view text);

// The first Ctrl-C or request to terminate calls the handler, and the second ends the program.
void on_first_interrupt(void (*handler)(int));

// Raises the limit on open files and connections to this, if it may.
void allow_open_files(std::size_t count);

// Whether a server needs SO_REUSEADDR to take a port that was just in use. Windows does not, and
// would then let it take a port that is still in use.
bool must_reuse_address();

// These two tune glibc's allocator, and do nothing elsewhere.

// Large blocks that are freed are kept for the next step. The system would clear each anew.
void keep_freed_memory();

// Otherwise each thread has a heap of its own, which takes 64 MiB of address space and keeps what
// that thread has freed from the others.
void share_one_heap();

}  // namespace needle::cli

// Each is defined in the file of its name.
#pragma once

#include "command.h"

namespace needle::cli {

void add_build(Command& needle);
void add_inspect(Command& needle);

void add_generate(Command& needle);
void add_run(Command& needle);
void add_finetune(Command& needle);
void add_tokenize(Command& needle);
void add_score(Command& needle);
void add_eval(Command& needle);
void add_embed(Command& needle);
void add_bench(Command& needle);

void add_check(Command& needle);

void add_pull(Command& needle);
void add_serve(Command& needle);

}  // namespace needle::cli

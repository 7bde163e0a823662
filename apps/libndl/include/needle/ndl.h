/* needle's own C interface, for apps and for other languages. Link with `pkg-config --libs needle`.
 *
 * Any thread may call any function. Text is UTF-8 and ends with a NUL. Options are
 * a JSON object, or NULL for none; docs/c-api.md lists them. No pointer is kept after a call,
 * except as ndl_model_load says.
 *
 * Every `char**` is given NULL or a new string, which the caller frees with ndl_free. `error` may
 * be NULL, and is otherwise given a message whenever the status is not NDL_OK. A call that fails
 * leaves its handles as they were.
 */
#ifndef NEEDLE_NDL_H
#define NEEDLE_NDL_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */
#include <stddef.h>

#if defined(__GNUC__) && !defined(_WIN32) && !defined(NDL_API)
#define NDL_API __attribute__((visibility("default")))
#elif !defined(NDL_API)
#define NDL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ndl_model ndl_model;
typedef struct ndl_conversation ndl_conversation;
typedef struct ndl_run ndl_run;

typedef enum {
  NDL_OK = 0,
  NDL_BAD_ARGUMENT = 1, /* such as NULL, or a buffer that is too small */
  NDL_BAD_OPTIONS = 2,
  NDL_BAD_MODEL = 3, /* it is absent or damaged, or lacks what the call needs */
  NDL_BAD_TOOLS = 4,
  NDL_CONTEXT_OVERFLOW = 5,
  NDL_BAD_STATE = 6, /* a turn is under way, or none is */
  NDL_CANCELLED = 7,
  NDL_OUT_OF_MEMORY = 8,
  NDL_INTERNAL_ERROR = 9
} ndl_status;

typedef enum {
  NDL_WORKING = 0,   /* no text yet */
  NDL_REASONING = 1, /* some of the reasoning */
  NDL_PROSE = 2,     /* some of a reply in words */
  NDL_ENVELOPE = 3,  /* the whole answer, as `needle generate --json` prints it. The turn is over */
  NDL_CALL = 4,      /* a call to carry out: {"name", "arguments", "destructive"} */
  NDL_TRANSCRIPT = 5 /* what was done, as `needle run --json` prints it. The run is over */
} ndl_event;

NDL_API const char* ndl_version(void);
NDL_API void ndl_free(char* text);

/* Maps an archive. `name` is its path; or "needle2" or "needle3", for a model that was pulled; or
 * "demo", for a built-in toy that knows five tools. */
NDL_API ndl_status ndl_model_open(const char* name, const char* options, ndl_model** model,
                                  char** error);

/* Copies an archive. With the option "copy": false, the bytes must instead stay as they are until
 * the model and all that was made from it are freed. */
NDL_API ndl_status ndl_model_load(const void* bytes, size_t size, const char* options,
                                  ndl_model** model, char** error);

/* A second model on the same weights, with threads and caches of its own. */
NDL_API ndl_status ndl_model_share(const ndl_model* source, const char* options, ndl_model** model,
                                   char** error);

/* {"generation", "layers", "max_seq_len", "kernels", "threads", "tools", "settings"} */
NDL_API ndl_status ndl_model_describe(ndl_model* model, char** json, char** error);

/* Writes the text's embedding, a vector of length 1, and its dimension. With a NULL `vector` it
 * only writes the dimension. `capacity` counts floats. */
NDL_API ndl_status ndl_model_embed(ndl_model* model, const char* text, float* vector,
                                   size_t capacity, size_t* dimension, char** error);

/* Its conversations go on working. NULL is ignored. */
NDL_API void ndl_model_free(ndl_model* model);

/* Compiles the tools. The model reads them at the first turn. */
NDL_API ndl_status ndl_conversation_new(ndl_model* model, const char* options,
                                        ndl_conversation** conversation, char** error);

/* Reads the system text and the tools now, and writes how many tokens they are, if `tokens` is not
 * NULL. */
NDL_API ndl_status ndl_warm_up(ndl_conversation* conversation, size_t* tokens, char** error);

/* Answers one turn: a request, or the JSON result of the last call. An answer that was cut short,
 * or a turn that does not fit the context, is an envelope too, with "success":false. */
NDL_API ndl_status ndl_ask(ndl_conversation* conversation, const char* input, const char* options,
                           char** envelope, char** error);

/* ndl_ask in steps, for streaming or for an event loop. After ndl_start, call ndl_next until it
 * gives NDL_ENVELOPE or fails. Each call takes one pass of the model at most. */
NDL_API ndl_status ndl_start(ndl_conversation* conversation, const char* input, const char* options,
                             char** error);
NDL_API ndl_status ndl_next(ndl_conversation* conversation, ndl_event* event, char** text,
                            char** error);

/* Drops the turn that is under way, if there is one, as if it had not been asked. ndl_ask or
 * ndl_next then returns NDL_CANCELLED, and a new turn may start at once. */
NDL_API void ndl_cancel(ndl_conversation* conversation);

/* Forget the last turn, or every turn. The tools are not read again. */
NDL_API ndl_status ndl_undo(ndl_conversation* conversation, char** error);
NDL_API ndl_status ndl_reset(ndl_conversation* conversation, char** error);

/* It cancels any turn. No other thread may be using the handle. NULL is ignored. */
NDL_API void ndl_conversation_free(ndl_conversation* conversation);

/* A request with its calls carried out by the caller, under the rules of `needle run`. One thread
 * at a time may use a run, and its conversation must outlive it. */
NDL_API ndl_status ndl_run_new(ndl_conversation* conversation, const char* request,
                               const char* options, ndl_run** run, char** error);

/* Call it until it gives NDL_TRANSCRIPT or fails; either ends the run. Each call takes one pass of
 * the model at most. After NDL_CALL, carry the call out and give its result: JSON or plain text,
 * {"error": "why"} if it failed, or NULL if the user does not allow it. */
NDL_API ndl_status ndl_run_next(ndl_run* run, ndl_event* event, char** text, char** error);
NDL_API ndl_status ndl_run_give(ndl_run* run, const char* result, char** error);

/* It drops the run's turn, if one is under way. Earlier turns stay. NULL is ignored. */
NDL_API void ndl_run_free(ndl_run* run);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif

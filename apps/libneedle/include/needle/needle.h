/* The C interface of libneedle2 and libneedle3, which stand in for the vendor's engines.
 *
 *   #define NEEDLE_GENERATION 3
 *   #include <needle/needle.h>
 *
 *   char out[65536];
 *   if (needle_load(bytes, size) < 0 || needle_init(NULL, tools_json, NULL) < 0 ||
 *       needle_complete("turn on the kitchen light", NULL, 0, 512, out, sizeof out) < 0)
 *     fprintf(stderr, "%s\n", needle_last_error());
 *
 * Each library holds one model and one conversation. Any thread may call any function; the calls
 * take turns. Text is UTF-8 and ends with a NUL, and no pointer is kept after a call returns.
 * A negative result is a failure, which leaves the model and the conversation as they were.
 */
#ifndef NEEDLE_NEEDLE_H
#define NEEDLE_NEEDLE_H

/* The two libraries give one name different arguments, which a linker cannot notice. */
#if !defined(NEEDLE_GENERATION) || (NEEDLE_GENERATION != 2 && NEEDLE_GENERATION != 3)
#error "define NEEDLE_GENERATION as 2 for libneedle2, or as 3 for libneedle3"
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define NEEDLE_API __attribute__((visibility("default")))
#elif !defined(NEEDLE_API)
#define NEEDLE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Loads a .cact archive from a copy of the bytes, and ends any conversation. Returns 0.
 *
 * Without this call the model is the one that NEEDLE_MODEL names, or else the one of the library's
 * generation that `needle pull` fetched. */
NEEDLE_API int needle_load(const unsigned char* cact, unsigned long long size);

/* Starts a conversation, and returns the number of tokens in its prefix. Any argument may be NULL.
 *
 * system      text that comes before the tools, such as the date
 * tools_json  a tool list; NULL takes the one stored in the archive. With no tools, every request
 *             is declined.
 * index_path  a folder that keeps tool embeddings and prefixes for later processes */
NEEDLE_API int needle_init(const char* system, const char* tools_json, const char* index_path);

/* Answers one turn: a request, or the JSON result of the last call. Writes the envelope to `out`,
 * and returns the number of tokens generated. An answer that was cut short, or a turn that does not
 * fit the context, is an envelope too, with "success":false.
 *
 * On failure `out` holds the message, or as much of it as fits. An envelope that does not fit is a
 * failure whose message gives the size: the same call with a larger buffer then gets that envelope,
 * and any other turn finds the conversation as if this one had not been asked.
 *
 * `pcm` is for speech, which is refused: pass NULL and 0. */
#if NEEDLE_GENERATION == 2
NEEDLE_API int needle_complete(const char* input, int max_new_tokens, char* out, int capacity);
#else
NEEDLE_API int needle_complete(const char* input, const float* pcm, int samples, int max_new_tokens,
                               char* out, int capacity);

/* Writes the text's embedding, a vector of length 1, and returns its dimension. With a NULL `out`
 * it only returns the dimension. `capacity` counts floats. The conversation is not touched. */
NEEDLE_API int needle_embed(const char* input, const float* pcm, int samples, float* out,
                            int capacity);

/* Speech is not supported, so these always fail. They are here for programs that look them up. */
NEEDLE_API int needle_transcribe(const float* pcm, int samples, const char* language,
                                 const char* keywords, int word_timestamps, char* out,
                                 int capacity);
NEEDLE_API int needle_stream_transcribe_process(const float* pcm, int samples, const char* language,
                                                const char* keywords, char* out, int capacity);
NEEDLE_API int needle_stream_transcribe_stop(char* out, int capacity);
#endif

/* Forgets every turn. The prefix is not computed again. */
NEEDLE_API void needle_reset(void);

/* Why this thread's last call failed, or "" if it did not. Valid until the thread's next call. */
NEEDLE_API const char* needle_last_error(void);

#if NEEDLE_GENERATION == 3
/* The names that the vendor's `cactus-compute` package loads. Each is the function above with the
 * same ending, on the same model and conversation. */
NEEDLE_API int cactus_load(const unsigned char* cact, unsigned long long size);
NEEDLE_API int cactus_init(const char* system, const char* tools_json, const char* index_path);
NEEDLE_API int cactus_complete(const char* input, const float* pcm, int samples, int max_new_tokens,
                               char* out, int capacity);
NEEDLE_API int cactus_embed(const char* input, const float* pcm, int samples, float* out,
                            int capacity);
NEEDLE_API void cactus_reset(void);
NEEDLE_API const char* cactus_last_error(void);

/* Bits for what is loaded: 1 for a text model. Speech would be 2, and vision 4. */
NEEDLE_API int cactus_models(void);

/* The threads of the next conversation that is started. 0 or less is the default. */
NEEDLE_API void cactus_set_threads(int threads);

/* Speech and vision are not supported. The first does nothing, and the others always fail. */
NEEDLE_API void cactus_set_audio(const char* language, const char* keywords, int word_timestamps);
NEEDLE_API int cactus_transcribe(const float* pcm, int samples, const char* language,
                                 const char* keywords, int word_timestamps, char* out,
                                 int capacity);
NEEDLE_API int cactus_stream_transcribe_process(const float* pcm, int samples, const char* language,
                                                const char* keywords, char* out, int capacity);
NEEDLE_API int cactus_stream_transcribe_stop(char* out, int capacity);
NEEDLE_API int cactus_describe(const char* rgb, int width, int height, const char*, const char*,
                               const char*, char* out, int capacity);
#endif

#ifdef __cplusplus
}
#endif

#endif

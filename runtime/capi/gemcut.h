/* libgemcut runs a model that `gemcut compile` made. An artifact holds machine code, so trust it as you would a
 * library.
 *
 * Errors.   A call that can fail returns NULL, or an error for the caller to free. After an error, none of the caller's
 *           buffers has been written. The library never prints or exits.
 * Signals.  It handles SIGBUS inside its own mappings, to detect an overwritten artifact, and passes any other on.
 * Structs.  Zero one, and set its `struct_size` to its sizeof. Later versions only add fields at the end.
 * Threads.  A model, a medium and a watch may be used by many threads at once. Any other handle takes one at a time.
 *           Callbacks run on the calling thread, inside the call, and must not use the handle that it was given.
 * Freeing.  Handles may be freed in any order, once no call is using them, and freeing NULL does nothing.
 * Forks.    A child may open models of its own. Its parent's handles give it errors, and freeing them does nothing.
 * Text.     All text is UTF-8. A call keeps no pointer that it was given, but for a callback's `user`.
 */
#ifndef GEMCUT_H_
#define GEMCUT_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As "0.2.0". */
const char* gemcut_version(void);

/* ---- Errors ---- */

typedef enum gemcut_code {
  GEMCUT_OK = 0,
  GEMCUT_INVALID = 1,    /* An argument or a request is wrong, or a file is no artifact. */
  GEMCUT_WRONG_SIZE = 2, /* A buffer is not of the size that the call needs. */
  GEMCUT_NOT_FOUND = 3,
  GEMCUT_NO_MEMORY = 4,
  GEMCUT_BUSY = 5, /* Too many requests are waiting. */
  GEMCUT_CANCELLED = 6,
  GEMCUT_UNAVAILABLE = 7, /* The device is lost: close the model, and open it again. */
  GEMCUT_FAILED = 8,      /* Anything else. Treat a code that you do not know as this. */
  GEMCUT_NOT_FINITE = 9   /* The model computed an infinity or a NaN for this input. Other inputs may still work. */
} gemcut_code;

typedef struct gemcut_error gemcut_error;

gemcut_code gemcut_error_code(const gemcut_error* error);
/* "cause; remedy", until the error is freed. It names an option by its field in gemcut_options. */
const char* gemcut_error_message(const gemcut_error* error);
void gemcut_error_free(gemcut_error* error);

/* For the Go package. From this call on, the process's errors and notices name an option by its field in Go. */
void gemcut_use_go_names(void);

/* ---- Watching and cancelling: a call that may take long takes a watch, or NULL ---- */

typedef struct gemcut_watch gemcut_watch;

/* `stage` is "checksum" or "weights", which count bytes, "tuning", in percent, "prompt", which counts tokens, or
 * "texts". More may come. */
typedef void (*gemcut_progress_callback)(void* user, const char* stage, int64_t done, int64_t total);

/* `progress` may be NULL. */
gemcut_error* gemcut_watch_new(gemcut_progress_callback progress, void* user, gemcut_watch** watch);
/* Makes the calls and replies that have this watch, now or later, fail soon with GEMCUT_CANCELLED. It may be called
 * from a callback or a signal handler. */
void gemcut_watch_cancel(gemcut_watch* watch);
void gemcut_watch_free(gemcut_watch* watch);

/* ---- Models ---- */

typedef struct gemcut_model gemcut_model;

/* Told of a choice that the caller did not make, such as a fall back from a GPU to the CPU. */
typedef void (*gemcut_log_callback)(void* user, const char* message);

/* Zero or NULL gives each its default. */
typedef struct gemcut_options {
  size_t struct_size;
  const char* device;        /* "cpu", "vulkan", "vulkan:N", "metal" or a list. By default, the artifact's own. */
  const char* name;          /* In responses. By default, the file's. */
  const char* chat_template; /* Jinja source or a template's name, in place of the model's. */
  int64_t context_size;      /* Tokens in a chat, a session or a text. By default the model's own, if that fits. */
  int64_t kv_memory; /* Bytes for the keys and values of all chats. By default, up to a quarter of what it may use. */
  int32_t threads;   /* By default, one for each physical performance core. */
  int32_t parallel;  /* Replies written at once, up to 256; by default 16. The others wait. */
  int32_t no_speculation; /* Turns off speculative decoding, which changes no reply. */
  int32_t sessions_only;  /* Loads nothing for chats or embeddings, which leaves a GPU's memory to sessions. */
  gemcut_log_callback log;
  void* user;
} gemcut_options;

/* In bytes, with one full context. */
typedef struct gemcut_memory {
  size_t struct_size;
  int64_t context_size; /* The tokens that it is for. */
  int64_t weights;      /* On the CPU these are mapped, and so shared with other processes. */
  int64_t kv_cache;
  int64_t scratch;
} gemcut_memory;

typedef struct gemcut_info {
  size_t struct_size;
  int64_t vocab_size;
  int64_t context_size;
  int64_t embedding_size; /* 0, unless it is an encoder. */
  int32_t takes_images;
  int32_t takes_audio;
} gemcut_info;

/* Loads nothing. Of the options, which may be NULL, it reads `device` and `context_size`. */
gemcut_error* gemcut_estimate(const char* path, const gemcut_options* options, gemcut_memory* memory);

/* `options` may be NULL. An open model uses no processor time while it has no work. */
gemcut_error* gemcut_open(const char* path, const gemcut_options* options, gemcut_watch* watch, gemcut_model** model);
/* Its memory goes once its sessions, replies and responses are freed too. */
void gemcut_close(gemcut_model* model);

gemcut_error* gemcut_describe(const gemcut_model* model, gemcut_info* info);

/* ---- Tokens ---- */

enum {
  GEMCUT_ADD_SPECIAL = 1,  /* Adds what the model expects around a text, such as BOS. */
  GEMCUT_PARSE_SPECIAL = 2 /* Reads the names of control tokens as those tokens. */
};

/* These two set `*count` or `*size` to what is needed even if it is past `capacity`, which is GEMCUT_WRONG_SIZE. The
 * text has no NUL at its end. */
gemcut_error* gemcut_tokenize(const gemcut_model* model, const char* text, size_t size, uint32_t flags, int32_t* ids,
                              size_t capacity, size_t* count);
gemcut_error* gemcut_detokenize(const gemcut_model* model, const int32_t* ids, size_t count, char* text,
                                size_t capacity, size_t* size);

/* ---- Logits ---- */

/* One sequence of tokens, with its own keys, values and threads. On a GPU, it also has its own copy of the weights. */
typedef struct gemcut_session gemcut_session;

gemcut_error* gemcut_session_new(gemcut_model* model, gemcut_watch* watch, gemcut_session** session);
void gemcut_session_free(gemcut_session* session);

/* Appends `count` tokens, and writes the logits that follow each of the last `wanted` of them. `size` must be `wanted`
 * times the vocabulary's size. One token runs as `decode`, and several as `prefill`. After an error, none is appended.
 */
gemcut_error* gemcut_session_step(gemcut_session* session, const int32_t* ids, size_t count, size_t wanted,
                                  float* logits, size_t size, gemcut_watch* watch);
size_t gemcut_session_length(const gemcut_session* session);
/* Keeps only the first `length` tokens. If sliding layers have forgotten some, the next step computes them again. */
gemcut_error* gemcut_session_rewind(gemcut_session* session, size_t length);

/* ---- Embeddings ---- */

/* Writes a vector for each text, so `size` must be `count` times the embedding's size. `text_sizes` is NULL if each
 * text ends at a NUL. `prompt_name` is one of the model's, such as "query", or NULL for its default. */
gemcut_error* gemcut_embed(gemcut_model* model, const char* const* texts, const size_t* text_sizes, size_t count,
                           const char* prompt_name, float* vectors, size_t size, gemcut_watch* watch);

/* ---- Images and audio ---- */

/* An image or a sound. It belongs to no model, and never changes. A reply keeps what it needs of one. */
typedef struct gemcut_medium gemcut_medium;

/* Each of these copies its data, and refuses what is damaged or too large. Its error begins with `name`, which may be
 * NULL. The first two take the bytes of a file: JPEG, PNG or WebP; WAV, FLAC, MP3 or Ogg. */
gemcut_error* gemcut_image_from_file(const void* bytes, size_t size, const char* name, gemcut_medium** medium);
gemcut_error* gemcut_audio_from_file(const void* bytes, size_t size, const char* name, gemcut_medium** medium);
/* `rgb` has the rows from the top, with no padding, so `size` must be 3 times `width` times `height`. */
gemcut_error* gemcut_image_from_pixels(const uint8_t* rgb, size_t size, int32_t width, int32_t height, const char* name,
                                       gemcut_medium** medium);
/* The samples run from -1 to 1. `count` is that of all the channels, which are interleaved. `rate` is in hertz. */
gemcut_error* gemcut_audio_from_samples(const float* samples, size_t count, int32_t channels, int32_t rate,
                                        const char* name, gemcut_medium** medium);
void gemcut_medium_free(gemcut_medium* medium);

/* ---- Chat ---- */

/* This one never grows. A message with more, such as a tool's result, goes in the request's JSON. */
typedef struct gemcut_message {
  const char* role; /* "system", "user" or "assistant". */
  const char* content;
} gemcut_message;

/* Puts a medium in a message. This one never grows either. Media for the same place keep their order. */
typedef struct gemcut_attachment {
  const gemcut_medium* medium;
  size_t message; /* From 0, over the whole conversation: the request's messages, and then `messages`. */
  size_t part;    /* How many of the content's own parts come before it, where a string is one. So 0 puts it first. */
} gemcut_attachment;

/* A piece of a reply. Its strings end at a NUL, are empty where they do not apply, and last until the reply's next
 * call. */
typedef struct gemcut_delta {
  size_t struct_size;
  int32_t is_last; /* The last has nothing but the three counts. */
  int32_t choice;  /* Where the request has an "n". */
  const char* text;
  size_t text_size;
  const char* thought;
  size_t thought_size;
  const char* call_id; /* These three are one complete tool call. */
  const char* call_name;
  const char* call_arguments; /* JSON. */
  const char* finish_reason;  /* "stop", "length" or "tool_calls", as a choice ends. */
  const char* logprobs;       /* If they were asked for, the JSON list that is OpenAI's `logprobs.content`. */
  int64_t prompt_tokens;
  int64_t cached_tokens; /* The prompt's tokens that came from the prefix cache. */
  int64_t reply_tokens;
} gemcut_delta;

typedef struct gemcut_reply gemcut_reply;

/* Starts a reply. `request` is NULL, or JSON with any fields of the server's /v1/chat/completions, such as
 * "temperature", "response_format" and "tools". `messages` follow any that it has. Give the whole conversation each
 * time: only its new tokens are computed. Replies that are open together share their steps, and any
 * number may wait their turn. */
gemcut_error* gemcut_chat(gemcut_model* model, const gemcut_message* messages, size_t count, const char* request,
                          gemcut_watch* watch, gemcut_reply** reply);
/* The same, with images and sounds. Attach them again each time: those of earlier turns come from the prefix cache. */
gemcut_error* gemcut_chat_with_media(gemcut_model* model, const gemcut_message* messages, size_t count,
                                     const gemcut_attachment* attachments, size_t attachment_count, const char* request,
                                     gemcut_watch* watch, gemcut_reply** reply);
/* Waits for the next piece. Past the last piece or an error, it gives that again. */
gemcut_error* gemcut_reply_next(gemcut_reply* reply, gemcut_delta* delta);
/* For a thread with other work: waits some 25 ms at most, and says whether gemcut_reply_next would return at once. */
gemcut_error* gemcut_reply_poll(gemcut_reply* reply, int32_t* is_ready);
/* Cancels it, if it has not ended. */
void gemcut_reply_free(gemcut_reply* reply);

/* ---- The server's routes, for a web server of your own ---- */

typedef struct gemcut_response gemcut_response;

/* Answers as `gemcut serve` does, but checks no key or origin. A refusal is a response, and no error. It waits for the
 * answer, unless that is a stream. Past 256 that wait, a request gets 429. */
gemcut_error* gemcut_respond(gemcut_model* model, const char* method, const char* path, const char* body, size_t size,
                             gemcut_watch* watch, gemcut_response** response);
/* The same for one of several clients, which `tenant` names, such as by a digest of its API key. Tenants share no
 * cached prefixes, whatever their requests say. The other calls are those of the tenant "". */
gemcut_error* gemcut_respond_to(gemcut_model* model, const char* tenant, const char* method, const char* path,
                                const char* body, size_t size, gemcut_watch* watch, gemcut_response** response);
int32_t gemcut_response_status(const gemcut_response* response);
const char* gemcut_response_content_type(const gemcut_response* response);
/* Waits for more of the body, which lasts until the response's next call. At its end, `*size` is 0. */
gemcut_error* gemcut_response_read(gemcut_response* response, const char** bytes, size_t* size);
void gemcut_response_free(gemcut_response* response);

#ifdef __cplusplus
}
#endif

#endif /* GEMCUT_H_ */

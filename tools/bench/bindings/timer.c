/* The C side of bindings.py, which describes what it reads and prints. */
#include <gemcut.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void Check(gemcut_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", gemcut_error_message(error));
  exit(1);
}

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const gemcut_options options = {.struct_size = sizeof options, .no_speculation = 1};
  gemcut_info info = {.struct_size = sizeof info};
  gemcut_model* model = NULL;
  gemcut_session* session = NULL;
  Check(gemcut_open(argv[1], &options, NULL, &model));
  Check(gemcut_describe(model, &info));
  Check(gemcut_session_new(model, NULL, &session));
  const long tokens = strtol(argv[2], NULL, 10);
  float* logits = malloc(info.vocab_size * sizeof *logits);
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    const double start = Now();
    if (line[0] == 'c') {
      const gemcut_message message = {"user", "Hi"};
      gemcut_reply* reply = NULL;
      Check(gemcut_chat(model, &message, 1, argv[3], NULL, &reply));
      for (gemcut_delta delta = {.struct_size = sizeof delta}; !delta.is_last;) Check(gemcut_reply_next(reply, &delta));
      gemcut_reply_free(reply);
    } else {
      Check(gemcut_session_rewind(session, 0));
      for (int32_t id = 0; id < tokens; ++id)
        Check(gemcut_session_step(session, &id, 1, 1, logits, info.vocab_size, NULL));
    }
    printf("%f\n", Now() - start);
  }
  free(logits);
  gemcut_session_free(session);
  gemcut_close(model);
  return 0;
}

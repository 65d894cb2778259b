/* Usage: outliving ADDRESS. Appends 0, 1, ... to "log" while its daemon comes and goes: one for
 * each "1" that it reads, and for a "+" until an outcome is unknown. A "c" cancels. After each
 * it says what happened. */

#include <stdio.h>
#include <stdlib.h>
#include <tensoryard.h>

static ty_session* yard;
static int64_t next = 0;

static void require(ty_status status) {
  if (status == TY_OK) return;
  fprintf(stderr, "%s\n", ty_last_error());
  exit(1);
}

/* Returns whether the outcome was known at once. */
static int append_next(void) {
  const ty_status status = ty_append_step(yard, "log", ty_integer(next), NULL, NULL);
  if (status == TY_OUTCOME_UNKNOWN) {
    require(ty_fetch(yard, "log", 1, (ty_slice[]){ty_at(-1)},
                     ty_row_major(&next, TY_INT64, 0, NULL), NULL));
  } else {
    require(status);
  }
  ++next;
  return status == TY_OK;
}

int main(int argc, char** argv) {
  ty_array* old;
  require(ty_connect(argv[argc - 1], (ty_option[]){{"restart_timeout", ty_real(60)}, {0}}, &yard));
  require(ty_put(yard, ty_integer(1), &old));
  for (int order; (order = getchar()) != EOF; fflush(stdout)) {
    if (order == 'c') {
      require(ty_cancel(yard));
      puts("cancelled");
      continue;
    }
    int is_known = append_next();
    while (is_known && order == '+') is_known = append_next();
    printf("%s %ld\n", is_known ? "known" : "unknown", (long)next);
  }
  const ty_status read = ty_get(old, ty_row_major(&next, TY_INT64, 0, NULL));
  const ty_status stored = ty_store(yard, "old", ty_resident(old), NULL, NULL);
  puts(read == TY_DISCONNECTED && stored == TY_DISCONNECTED ? "lost" : ty_last_error());
  ty_free(old);
  ty_close(yard);
  return 0;
}

/* The C client of tensoryard. It needs C99, and links with `pkg-config --libs tensoryard`.
 *
 *   ty_session* session;
 *   if (ty_connect("127.0.0.1:7433", NULL, &session) != TY_OK) puts(ty_last_error());
 *   const int64_t shape[] = {rows, columns};
 *   ty_append_step(session, "history", ty_row_major(u, TY_FLOAT64, 2, shape), NULL, NULL);
 *   ty_close(session);
 *
 * Every function is thread-safe, and keeps no pointer that it was given. Text is UTF-8. A function
 * that fails sets the handles that it would have made to NULL. Ops are queued: wrong shapes and
 * dtypes fail at the call, and wrong values at the first ty_get, change or ty_sync. */

#ifndef TENSORYARD_H_
#define TENSORYARD_H_

/* NOLINTBEGIN: This is C, with C's names. */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps GCC from warning that memory which is only described, and not read, is uninitialized. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define TY_READS_NO_DATA __attribute__((access(none, 1)))
#else
#define TY_READS_NO_DATA
#endif

/* ---- Errors ---- */

typedef int ty_status;
enum {
  TY_OK = 0,
  TY_FAILED = 1,           /* Any error that has no code of its own. */
  TY_INVALID_ARGUMENT = 2, /* A wrong shape, option or value. */
  TY_WRONG_DTYPE = 3,      /* A dtype, or the type of an option, is not one that the call takes. */
  TY_OUT_OF_RANGE = 4,     /* An index is beyond its axis. */
  TY_NOT_FOUND = 5,        /* Nothing is stored under the name. */
  TY_OUT_OF_MEMORY = 6,    /* A limit of the daemon is reached, or this process has no memory. */
  TY_TIMED_OUT = 7,        /* A wait or a transfer ran out of time. */
  TY_DISCONNECTED = 8,     /* There is no daemon, or the session is lost. No change was made. */
  TY_OUTCOME_UNKNOWN = 9,  /* The session was lost during a change, which may have been made. */
  TY_PERMISSION_DENIED = 10, /* The token is missing or wrong, or may not do this. */
  TY_VERSION_CONFLICT = 11,  /* A name is not at the version that "if_version" expects. */
  TY_STORAGE_ERROR = 12,     /* The daemon's disk is full, or a file there is damaged. */
  TY_LINEAR_ALGEBRA = 13,    /* A matrix is singular, or holds NaN or Inf. */
  TY_NOT_FINITE = 14,        /* An op produced NaN or Inf, and the session checks for that. */
  TY_CANCELLED = 15          /* ty_cancel stopped the work. */
};

/* The message of this thread's last failure. It lasts until this thread's next one. */
const char* ty_last_error(void);

/* The version of this library, as "MAJOR.MINOR.PATCH". */
const char* ty_version(void);

/* ---- Values ---- */

typedef int ty_dtype;
enum {
  TY_BOOL = 1, /* One byte. */
  TY_INT8 = 2,
  TY_INT16 = 3,
  TY_INT32 = 4,
  TY_INT64 = 5,
  TY_UINT8 = 6,
  TY_UINT16 = 7,
  TY_UINT32 = 8,
  TY_UINT64 = 9,
  TY_FLOAT8_E4M3FN = 10,
  TY_FLOAT8_E5M2 = 11,
  TY_FLOAT16 = 12,
  TY_BFLOAT16 = 13,
  TY_FLOAT32 = 14,
  TY_FLOAT64 = 15,
  TY_COMPLEX64 = 16,
  TY_COMPLEX128 = 17
};

#define TY_MAX_RANK 32

/* A tensor in the daemon. It never changes. Using a handle after freeing it is an error, and safe.
 */
typedef struct ty_array ty_array;

/* Something to pass to a call: your memory, an array in the daemon, a number or text. Make one with
 * the functions below. It owns nothing, and one that is all zeros is no value. */
typedef struct ty_value {
  int kind;
  ty_dtype dtype;
  int rank;
  const void* data;
  int64_t integer;
  double parts[2];
  int64_t shape[TY_MAX_RANK];
  int64_t strides[TY_MAX_RANK];
} ty_value;

/* Dense memory in which the last axis varies fastest, as in C. */
ty_value ty_row_major(const void* data, ty_dtype dtype, int rank,
                      const int64_t* shape) TY_READS_NO_DATA;
/* Dense memory in which the first axis varies fastest, as in Fortran. */
ty_value ty_column_major(const void* data, ty_dtype dtype, int rank,
                         const int64_t* shape) TY_READS_NO_DATA;
/* Any other layout, such as a grid without its halo. `data` is the first element, and `strides` are
 * the bytes from one index to the next on each axis. They may be negative. */
ty_value ty_strided(const void* data, ty_dtype dtype, int rank, const int64_t* shape,
                    const int64_t* strides) TY_READS_NO_DATA;
ty_value ty_resident(const ty_array* array);

/* As in NumPy, a number takes the dtype of the array beside it, unless it is of a higher kind. */
ty_value ty_boolean(int flag);
ty_value ty_integer(int64_t number);
ty_value ty_real(double number);
ty_value ty_complex(double real, double imaginary);
/* Text is a value only for options. */
ty_value ty_text(const char* text);

/* Options come as NULL, or as a list that ends with a null name:
 *
 *   const ty_option options[] = {{"keep_last", ty_integer(100)}, {"ttl", ty_real(60)}, {0}};
 *
 * A list of integers is a vector of TY_INT64 in your memory. */
typedef struct ty_option {
  const char* name;
  ty_value value;
} ty_option;

/* What to take of one axis, as Python's start:stop:step. Negative counts from the end. A step of
 * zero takes the one index at `start`, and drops the axis. */
typedef struct ty_slice {
  int64_t start;
  int64_t stop;
  int64_t step;
} ty_slice;

/* As a start or a stop: the end of the axis, whichever way the step goes. */
#define TY_END INT64_MAX

ty_slice ty_all(void);
ty_slice ty_at(int64_t index);
ty_slice ty_range(int64_t start, int64_t stop);

/* ---- Sessions ---- */

/* One ordered queue of work in a daemon. */
typedef struct ty_session ty_session;

/* `address` is HOST:PORT or unix:PATH. NULL or "" means TENSORYARD_SERVER, or else this machine.
 *
 * "token", "tls_ca", "tls_cert", "tls_key"  By default TENSORYARD_TOKEN, TENSORYARD_TLS_CA, ...
 * "device"             Where your memory is put: "cpu", "cuda" or "cuda:N".
 * "reconnect_timeout"  For how many seconds a broken connection is retried; by default 10.
 * "restart_timeout"    Above zero, the session outlives its daemon, and waits so long for another.
 * "lease"              For how many seconds the daemon keeps the session without a connection.
 * "shared_memory"      False keeps large transfers on a Unix socket out of shared memory.
 * "check_finite"       True makes an op fail if it produces NaN or Inf.
 * "tune_malloc"        True tells malloc, for the whole process, to keep 32 MiB of freed memory. */
ty_status ty_connect(const char* address, const ty_option* options, ty_session** session);
/* The session ends once its arrays have been freed too. NULL is allowed. */
void ty_close(ty_session* session);

/* Waits for all queued work, and returns its first error that no call has returned yet. */
ty_status ty_sync(ty_session* session);
/* From another thread: fails queued and running work, and waiting loads. The session goes on. */
ty_status ty_cancel(ty_session* session);

/* ---- Arrays ---- */

/* Copies memory or a number to the daemon. For a resident value, it gives another handle. */
ty_status ty_put(ty_session* session, ty_value value, ty_array** array);
/* Waits for the array, and copies it into memory of the same shape. The memory's dtype is the
 * array's, or one that the array's promotes to. */
ty_status ty_get(const ty_array* array, ty_value memory);
/* Another handle on the same array, to be freed by itself. */
ty_status ty_copy_handle(const ty_array* array, ty_array** copy);
/* NULL is allowed. */
void ty_free(ty_array* array);

/* `shape` needs room for the array's rank, which TY_MAX_RANK always is. Any of the three may be
 * NULL. This waits only where the type depends on the data, as a compressed tensor's does. */
ty_status ty_describe(const ty_array* array, ty_dtype* dtype, int* rank, int64_t* shape);
/* The version of the name that the array was loaded from, or zero if it was not loaded. */
uint64_t ty_array_version(const ty_array* array);

/* A view, with a slice for each of the first `count` axes. */
ty_status ty_index(const ty_array* array, int count, const ty_slice* index, ty_array** part);

/* Runs any op, with its attributes as options, and keeps its first `result_count` results. */
ty_status ty_call(ty_session* session, const char* op, int operand_count, const ty_value* operands,
                  const ty_option* attributes, int result_count, ty_array** results);
/* The same for the program that is stored under a name. */
ty_status ty_call_program(ty_session* session, const char* name, int operand_count,
                          const ty_value* operands, int result_count, ty_array** results);

/* ---- Changing names ----
 *
 * A change returns once it is done, and gives the name's new version unless `version` is NULL.
 *
 * "if_version"  The version that the name must have. Zero means that it must not exist.
 * "attrs"       A JSON object, as text. With "ttl", in seconds, it lasts until the next store.
 * "keep_last"   For an append: then drops all but this many rows.
 * "alpha"       For an accumulate: the factor, by default 1. */

ty_status ty_store(ty_session* session, const char* name, ty_value value, const ty_option* options,
                   uint64_t* version);
/* Adds rows along axis 0. */
ty_status ty_append(ty_session* session, const char* name, ty_value rows, const ty_option* options,
                    uint64_t* version);
/* Adds one row, which has the shape of `step`. */
ty_status ty_append_step(ty_session* session, const char* name, ty_value step,
                         const ty_option* options, uint64_t* version);
ty_status ty_accumulate(ty_session* session, const char* name, ty_value value,
                        const ty_option* options, uint64_t* version);
/* name[index] = value. The value broadcasts, and converts to the name's dtype. */
ty_status ty_assign(ty_session* session, const char* name, int count, const ty_slice* index,
                    ty_value value, const ty_option* options, uint64_t* version);
ty_status ty_remove_rows(ty_session* session, const char* name, ty_slice rows,
                         const ty_option* options, uint64_t* version);
/* Replaces whatever `new_name` held. */
ty_status ty_rename(ty_session* session, const char* name, const char* new_name,
                    const ty_option* options, uint64_t* version);
ty_status ty_delete(ty_session* session, const char* name, const ty_option* options);
/* Deletes every name that starts with the prefix, at one moment. `count` may be NULL. */
ty_status ty_delete_all(ty_session* session, const char* prefix, int64_t* count);

enum {
  TY_STORE = 1,
  TY_APPEND = 2,
  TY_ACCUMULATE = 3,
  TY_DELETE = 4,
  TY_ASSIGN = 5,
  TY_REMOVE_ROWS = 6,
  TY_RENAME = 7,
  TY_APPEND_STEP = 1000
};

/* One of the changes above. Leave at zero what its kind does not take. */
typedef struct ty_change {
  int kind;
  const char* name;
  ty_value value;
  int index_count;
  const ty_slice* index;
  /* In place of an index: a vector of row numbers, or of a bool for each row. */
  ty_value rows;
  const char* new_name;
  const ty_option* options;
} ty_change;

/* Makes all the changes or none. `versions` is NULL, or has room for one for each. */
ty_status ty_update(ty_session* session, int count, const ty_change* changes, uint64_t* versions);

/* ---- Reading names ---- */

/* A snapshot of a name, which reads nothing yet. Waits up to `timeout` seconds, which may be
 * infinite, until the name exists at a version newer than `after`. */
ty_status ty_load(ty_session* session, const char* name, uint64_t after, double timeout,
                  ty_array** array);
/* The same for several names at one moment. `after` is NULL, or has a version for each. */
ty_status ty_load_group(ty_session* session, int count, const char* const* names,
                        const uint64_t* after, double timeout, ty_array** arrays);
/* Copies name[index] into memory, as ty_load, ty_index and ty_get would. `version` may be NULL. */
ty_status ty_fetch(ty_session* session, const char* name, int count, const ty_slice* index,
                   ty_value memory, uint64_t* version);

typedef struct ty_listing ty_listing;

/* A stored name. It and all that it points to last as long as its listing. */
typedef struct ty_entry {
  const char* name;
  ty_dtype dtype;
  int rank;
  const int64_t* shape;
  uint64_t version;
  /* ty_list gives these four. The attrs are JSON or empty, the times are seconds since 1970, and
   * zero means that the name does not expire. */
  const char* device;
  const char* attrs;
  double modified;
  double expires;
  /* ty_load_all gives this. */
  const ty_array* array;
} ty_entry;

/* The names that start with the prefix, in order. */
ty_status ty_list(ty_session* session, const char* prefix, ty_listing** listing);
/* Loads all the names with the prefix, at one moment. The entries' names lack the prefix. */
ty_status ty_load_all(ty_session* session, const char* prefix, ty_listing** listing);
int64_t ty_listing_size(const ty_listing* listing);
/* Returns NULL for a position beyond the last entry. */
const ty_entry* ty_listing_entry(const ty_listing* listing, int64_t position);
/* NULL is allowed. */
void ty_free_listing(ty_listing* listing);

#ifdef __cplusplus
}
#endif

/* NOLINTEND */

#endif /* TENSORYARD_H_ */

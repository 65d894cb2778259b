/* Usage: c_client ADDRESS. Tries all of tensoryard.h, against values that it works out itself.
 * It needs the program "scaled", and leaves the name "from_c" for its test to look at. */

#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensoryard.h>

#define CHECK(condition)                                                           \
  do {                                                                             \
    if (!(condition)) {                                                            \
      fprintf(stderr, "line %d: %s; %s\n", __LINE__, #condition, ty_last_error()); \
      exit(1);                                                                     \
    }                                                                              \
  } while (0)
#define OK(call) CHECK((call) == TY_OK)
#define FAILS(call, code, words) CHECK((call) == (code) && strstr(ty_last_error(), words) != NULL)
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

static ty_session* yard;

static int64_t draw(int64_t below) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(state >> 33) % below;
}

/* A block of memory, and some elements in it: in any order of axes, with gaps, and backwards. */
struct layout {
  unsigned char* block;
  size_t bytes;
  int64_t first, strides[4];
};

static struct layout random_layout(int rank, const int64_t* shape, int64_t item) {
  struct layout layout = {0};
  int order[4] = {0, 1, 2, 3};
  int64_t stride = item * (draw(4) == 0 ? 2 : 1);
  for (int i = 0; i < rank; ++i) {
    const int other = i + (int)draw(rank - i), axis = order[other];
    order[other] = order[i];
    const int is_backwards = draw(5) == 0 && shape[axis] > 0;
    layout.strides[axis] = is_backwards ? -stride : stride;
    if (is_backwards) layout.first += (shape[axis] - 1) * stride;
    stride *= shape[axis] + (shape[axis] == 0 || draw(3) == 0);
  }
  layout.bytes = (size_t)stride;
  layout.block = calloc(layout.bytes, 1);
  return layout;
}

static unsigned char* element(struct layout of, int rank, const int64_t* shape, int64_t number) {
  unsigned char* at = of.block + of.first;
  for (int axis = rank - 1; axis >= 0; --axis) {
    at += number % shape[axis] * of.strides[axis];
    number /= shape[axis];
  }
  return at;
}

static void move_between_layouts(int rank, const int64_t* shape) {
  const int choice = (int)draw(5);
  const ty_dtype dtype =
      (ty_dtype[]){TY_UINT8, TY_INT16, TY_INT32, TY_UINT64, TY_COMPLEX128}[choice];
  const size_t item = (size_t)1 << choice;
  const struct layout from = random_layout(rank, shape, (int64_t)item);
  const struct layout to = random_layout(rank, shape, (int64_t)item);
  struct layout expected = to;
  expected.block = calloc(to.bytes, 1);
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
  for (int64_t i = 0; i < count; ++i) {
    unsigned char* source = element(from, rank, shape, i);
    memset(source, (int)draw(255) + 1, item);
    source[0] = (unsigned char)draw(256);
    memcpy(element(expected, rank, shape, i), source, item);
  }
  ty_array* array;
  OK(ty_put(yard, ty_strided(from.block + from.first, dtype, rank, shape, from.strides), &array));
  OK(ty_get(array, ty_strided(to.block + to.first, dtype, rank, shape, to.strides)));
  CHECK(memcmp(to.block, expected.block, to.bytes) == 0);
  ty_free(array);
  free(from.block);
  free(to.block);
  free(expected.block);
}

static void try_layouts(void) {
  for (int trial = 0; trial < 300; ++trial)
    move_between_layouts((int)draw(5), SHAPE(draw(6), 1 + draw(5), 1 + draw(4), 1 + draw(3)));
  /* These travel in pieces, which end in the middle of rows. */
  for (int trial = 0; trial < 6; ++trial) move_between_layouts(3, SHAPE(101, 77, 40 + draw(120)));

  const float matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
  double columns[6];
  ty_array* array;
  OK(ty_put(yard, ty_row_major(matrix, TY_FLOAT32, 2, SHAPE(2, 3)), &array));
  OK(ty_get(array, ty_column_major(columns, TY_FLOAT64, 2, SHAPE(2, 3))));
  CHECK(memcmp(columns, (double[]){1, 4, 2, 5, 3, 6}, sizeof columns) == 0);
  FAILS(ty_get(array, ty_row_major(columns, TY_FLOAT64, 2, SHAPE(3, 2))), TY_INVALID_ARGUMENT,
        "(2, 3)");
  FAILS(ty_get(array, ty_row_major(columns, TY_INT32, 2, SHAPE(2, 3))), TY_WRONG_DTYPE, "float32");
  ty_free(array);
  OK(ty_store(yard, "from_c", ty_column_major(columns, TY_FLOAT64, 2, SHAPE(2, 3)), NULL, NULL));
}

static double scalar_of(ty_array* array) {
  double value;
  OK(ty_get(array, ty_row_major(&value, TY_FLOAT64, 0, NULL)));
  ty_free(array);
  return value;
}

static void try_ops(void) {
  const float diagonal[] = {3, 0, 0, 4};
  const ty_value matrix = ty_row_major(diagonal, TY_FLOAT32, 2, SHAPE(2, 2));
  ty_array *factors[4], *result, *part;
  OK(ty_call(yard, "svd", 1, &matrix, NULL, 3, factors));
  OK(ty_index(factors[1], 1, (ty_slice[]){ty_at(-1)}, &part));
  CHECK(scalar_of(part) == 3);
  OK(ty_call(yard, "multiply", 2, (ty_value[]){ty_resident(factors[1]), ty_real(0.5)}, NULL, 1,
             &result));
  ty_dtype dtype;
  int rank;
  int64_t shape[TY_MAX_RANK];
  OK(ty_describe(result, &dtype, &rank, shape));
  CHECK(dtype == TY_FLOAT32 && rank == 1 && shape[0] == 2);
  for (int i = 0; i < 3; ++i) ty_free(factors[i]);
  const ty_option sum[] = {{"axes", ty_row_major(SHAPE(0), TY_INT64, 1, SHAPE(1))},
                           {"dtype", ty_text("float64")},
                           {"keepdims", ty_boolean(0)},
                           {0}};
  OK(ty_call(yard, "sum", 1, (ty_value[]){ty_resident(result)}, sum, 1, &part));
  CHECK(scalar_of(part) == 3.5);
  ty_free(result);
  OK(ty_call(yard, "add", 2, (ty_value[]){ty_integer(2), ty_real(0.25)}, NULL, 1, &result));
  CHECK(scalar_of(result) == 2.25);
  OK(ty_call_program(yard, "scaled", 2, (ty_value[]){matrix, ty_real(2)}, 1, &result));
  CHECK(scalar_of(result) == 14);

  FAILS(ty_call(yard, "svd", 1, &matrix, NULL, 4, factors), TY_INVALID_ARGUMENT, "3 results");
  CHECK(factors[0] == NULL);
  FAILS(ty_call(yard, "sdv", 1, &matrix, NULL, 1, &result), TY_INVALID_ARGUMENT, "sdv");
  const ty_value singular = ty_row_major((float[]){0, 0, 0, 0}, TY_FLOAT32, 2, SHAPE(2, 2));
  OK(ty_call(yard, "inv", 1, &singular, NULL, 1, &result));
  FAILS(ty_sync(yard), TY_LINEAR_ALGEBRA, "singular");
  ty_free(result);
}

static void expect_integers(const char* name, int64_t count, const int64_t* expected) {
  int64_t held[8];
  OK(ty_fetch(yard, name, 0, NULL, ty_row_major(held, TY_INT64, 1, &count), NULL));
  CHECK(memcmp(held, expected, (size_t)count * sizeof *held) == 0);
}

static void try_changes(void) {
  const ty_value three = ty_row_major(SHAPE(1, 2, 3), TY_INT64, 1, SHAPE(3));
  uint64_t first, version, versions[2];
  const ty_option labels[] = {{"attrs", ty_text("{\"a\":1}")}, {"ttl", ty_integer(600)}, {0}};
  OK(ty_store(yard, "c/log", three, labels, &first));
  OK(ty_append(yard, "c/log", three, NULL, &version));
  CHECK(version == first + 1);
  OK(ty_append_step(yard, "c/log", ty_integer(9), (ty_option[]){{"keep_last", ty_integer(5)}, {0}},
                    NULL));
  expect_integers("c/log", 5, SHAPE(3, 1, 2, 3, 9));
  OK(ty_assign(yard, "c/log", 1, (ty_slice[]){{TY_END, TY_END, -2}}, three, NULL, NULL));
  expect_integers("c/log", 5, SHAPE(3, 1, 2, 3, 1));
  OK(ty_remove_rows(yard, "c/log", ty_range(1, 3), NULL, NULL));
  OK(ty_accumulate(yard, "c/log", three, (ty_option[]){{"alpha", ty_integer(10)}, {0}}, NULL));
  OK(ty_rename(yard, "c/log", "c/new", NULL, &version));
  expect_integers("c/new", 3, SHAPE(13, 23, 31));

  const ty_option stale[] = {{"if_version", ty_integer((int64_t)version + 1)}, {0}};
  ty_change group[] = {{.kind = TY_STORE, .name = "c/other", .value = three},
                       {.kind = TY_ASSIGN,
                        .name = "c/new",
                        .value = ty_integer(0),
                        .rows = ty_row_major(SHAPE(0, 2), TY_INT64, 1, SHAPE(2)),
                        .options = stale}};
  ty_array* array;
  FAILS(ty_update(yard, 2, group, versions), TY_VERSION_CONFLICT, "c/new");
  FAILS(ty_load(yard, "c/other", 0, 0, &array), TY_NOT_FOUND, "c/other");
  group[1].options = NULL;
  OK(ty_update(yard, 2, group, versions));
  CHECK(versions[1] == version + 1);
  expect_integers("c/new", 3, SHAPE(0, 23, 0));
}

static void try_reading_names(void) {
  ty_array *arrays[2], *kept;
  OK(ty_load_group(yard, 2, (const char*[]){"c/new", "c/other"}, NULL, INFINITY, arrays));
  const uint64_t version = ty_array_version(arrays[0]);
  FAILS(ty_load(yard, "c/new", version, 0.01, &kept), TY_TIMED_OUT, "c/new");
  ty_free(arrays[0]);
  ty_free(arrays[1]);
  int64_t middle;
  FAILS(ty_fetch(yard, "c/new", 1, (ty_slice[]){ty_at(3)}, ty_row_major(&middle, TY_INT64, 0, NULL),
                 NULL),
        TY_OUT_OF_RANGE, "3");

  ty_listing* listing;
  OK(ty_list(yard, "c/", &listing));
  const ty_entry* entry = ty_listing_entry(listing, 0);
  CHECK(ty_listing_size(listing) == 2 && ty_listing_entry(listing, 2) == NULL);
  CHECK(strcmp(entry->name, "c/new") == 0 && strcmp(entry->attrs, "{\"a\":1}") == 0);
  CHECK(entry->dtype == TY_INT64 && entry->rank == 1 && entry->shape[0] == 3);
  CHECK(entry->version == version && entry->expires > entry->modified && entry->modified > 1e9);
  ty_free_listing(listing);
  OK(ty_load_all(yard, "c/", &listing));
  CHECK(strcmp(ty_listing_entry(listing, 1)->name, "other") == 0);
  OK(ty_index(ty_listing_entry(listing, 1)->array, 1, (ty_slice[]){ty_at(1)}, &kept));
  ty_free_listing(listing);

  int64_t deleted;
  OK(ty_delete(yard, "c/new", NULL));
  OK(ty_delete_all(yard, "c/", &deleted));
  CHECK(deleted == 1 && scalar_of(kept) == 2);
}

static void try_mistakes(const char* address) {
  ty_session* other;
  ty_array* array;
  const double one = 1;
  FAILS(ty_connect(address, (ty_option[]){{"tokn", ty_text("")}, {0}}, &other), TY_INVALID_ARGUMENT,
        "'token'");
  FAILS(ty_connect(address, (ty_option[]){{"lease", ty_real(1.5)}, {0}}, &other),
        TY_INVALID_ARGUMENT, "1.5");
  CHECK(ty_connect(address, (ty_option[]){{"device", ty_text("tpu")}, {0}}, &other) != TY_OK);
  CHECK(other == NULL && strstr(ty_last_error(), "tpu") != NULL);
  FAILS(ty_put(yard, ty_strided(&one, TY_FLOAT64, 1, SHAPE(2), SHAPE(1)), &array),
        TY_INVALID_ARGUMENT, "in bytes");
  FAILS(ty_sync(NULL), TY_INVALID_ARGUMENT, "session");
  FAILS(ty_put(yard, ty_real(1), NULL), TY_INVALID_ARGUMENT, "result");
  FAILS(ty_put(yard, ty_row_major(NULL, TY_FLOAT64, 0, NULL), &array), TY_INVALID_ARGUMENT, "data");
  FAILS(ty_put(yard, ty_row_major(&one, 99, 0, NULL), &array), TY_WRONG_DTYPE, "99");
  FAILS(ty_put(yard, ty_row_major(&one, TY_FLOAT64, 33, SHAPE(1)), &array), TY_INVALID_ARGUMENT,
        "33");
  FAILS(ty_put(yard, ty_row_major(&one, TY_FLOAT64, 1, SHAPE(-1)), &array), TY_INVALID_ARGUMENT,
        "-1");
  CHECK(ty_put(yard, ty_row_major(&one, TY_FLOAT64, 2, SHAPE(INT64_MAX, 4)), &array) != TY_OK);
  FAILS(ty_put(yard, ty_text("1"), &array), TY_INVALID_ARGUMENT, "text");
  FAILS(ty_store(yard, "\xff", ty_real(1), NULL, NULL), TY_INVALID_ARGUMENT, "UTF-8");
  FAILS(ty_call(yard, "\xff", 0, NULL, NULL, 0, NULL), TY_INVALID_ARGUMENT, "UTF-8");
  FAILS(ty_call(yard, "sum", 0, NULL, NULL, 1, &array), TY_INVALID_ARGUMENT, "operand");
  FAILS(ty_store(yard, "c/x", ty_real(1), (ty_option[]){{"keep_last", ty_integer(1)}, {0}}, NULL),
        TY_INVALID_ARGUMENT, "keep_last");
  FAILS(ty_update(yard, 1, (ty_change[]){{.name = "c/x"}}, NULL), TY_INVALID_ARGUMENT, "kind");

  OK(ty_connect(address, (ty_option[]){{"check_finite", ty_boolean(1)}, {0}}, &other));
  OK(ty_call(other, "log", 1, (ty_value[]){ty_real(0)}, NULL, 1, &array));
  FAILS(ty_sync(other), TY_NOT_FINITE, "log");
  FAILS(ty_store(yard, "c/x", ty_resident(array), NULL, NULL), TY_INVALID_ARGUMENT,
        "another session");
  ty_close(other);
  ty_free(array);
  ty_free(array);
  FAILS(ty_describe(array, NULL, NULL, NULL), TY_INVALID_ARGUMENT, "freed");
  OK(ty_cancel(yard));
  OK(ty_sync(yard));
}

int main(int argc, char** argv) {
  const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  CHECK(argc == 2 && feenableexcept(traps) == 0);
  OK(ty_connect(argv[1], NULL, &yard));
  try_layouts();
  try_ops();
  try_changes();
  try_reading_names();
  try_mistakes(argv[1]);
  ty_close(yard);
  CHECK(fegetexcept() == traps);
  puts(ty_version());
  return 0;
}

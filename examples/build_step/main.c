/* Checks the model on the board, and classifies a picture of two upright stripes, which pass for trousers. */

#include "board.h"
#include "fashion.h"

enum { SIDE = 28 };

static uint8_t arena[FASHION_ARENA_BYTES] __attribute__((aligned(FASHION_ARENA_ALIGNMENT)));

static const char* const classes[FASHION_OUTPUT0_COUNT] = {"T-shirt", "trousers", "pullover", "dress", "coat",
                                                           "sandal",  "shirt",    "sneaker",  "bag",   "ankle boot"};

static uint8_t read_pixel(int row, int column) {
  return column >= 9 && column < 19 && (row < 8 || column < 13 || column >= 15) ? 200 : 0;
}

int main(void) {
  if (fashion_self_test(arena) != 0) return 1;
  board_print("self-test passed\n");

  /* Pixels have the scale 1, so quantizing them only adds the zero point. */
  int8_t* input = fashion_input0(arena);
  for (int i = 0; i < SIDE * SIDE; ++i) input[i] = (int8_t)(read_pixel(i / SIDE, i % SIDE) + FASHION_INPUT0_ZERO_POINT);
  if (fashion_run(arena) != 0) return 1;

  const int8_t* scores = fashion_output0(arena);
  int best = 0;
  for (int i = 1; i < FASHION_OUTPUT0_COUNT; ++i) best = scores[i] > scores[best] ? i : best;
  board_print(classes[best]);
  board_print("\n");
  return 0;
}

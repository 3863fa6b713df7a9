/* Two models in one program, each checked on the board and then run on a frame. */

#include "board.h"
#include "classifier.h"
#include "detector.h"

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

/* The models never run at the same time, so they share one arena. */
static uint8_t arena[LARGER(DETECTOR_ARENA_BYTES, CLASSIFIER_ARENA_BYTES)]
    __attribute__((aligned(LARGER(DETECTOR_ARENA_ALIGNMENT, CLASSIFIER_ARENA_ALIGNMENT))));

static float frame[LARGER(DETECTOR_INPUT0_COUNT, CLASSIFIER_INPUT0_COUNT)];

/* A ramp stands in for a sensor. */
static void read_frame(void) {
  for (unsigned i = 0; i < sizeof frame / sizeof *frame; ++i) frame[i] = (float)(i % 16) / 16;
}

static void print_best(const char* label, const float* scores, int count) {
  int best = 0;
  for (int i = 1; i < count; ++i) best = scores[i] > scores[best] ? i : best;
  char digits[12] = {[10] = '\n'};
  char* first = &digits[10];
  do {
    *--first = (char)('0' + best % 10);
    best /= 10;
  } while (best > 0);
  board_print(label);
  board_print(first);
}

int main(void) {
  if (detector_self_test(arena) != 0 || classifier_self_test(arena) != 0) {
    board_print("self-test failed\n");
    return 1;
  }
  board_print("self-test passed\n");

  float scores[LARGER(DETECTOR_OUTPUT0_COUNT, CLASSIFIER_OUTPUT0_COUNT)];
  read_frame();

  detector_quantize_input0(arena, frame);
  if (detector_run(arena) != 0) return 1;
  detector_dequantize_output0(arena, scores);
  print_best("detector: ", scores, DETECTOR_OUTPUT0_COUNT);

  classifier_quantize_input0(arena, frame);
  if (classifier_run(arena) != 0) return 1;
  classifier_dequantize_output0(arena, scores);
  print_best("classifier: ", scores, CLASSIFIER_OUTPUT0_COUNT);
  return 0;
}

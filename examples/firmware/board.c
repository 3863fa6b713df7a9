/* Start-up and a console through the debugger (semihosting). Your vendor's board support takes this file's place. */

#include "board.h"

#include <stdint.h>
#include <string.h>

extern char data_image[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);

enum { WRITE_TEXT = 0x04, EXIT = 0x18, RUN_TIME_ERROR = 0x20023, APPLICATION_EXIT = 0x20026 };

static void ask_debugger(uint32_t request, uintptr_t argument) {
  __asm__ volatile("mov r0, %0\n\tmov r1, %1\n\tbkpt 0xab" : : "r"(request), "r"(argument) : "r0", "r1", "memory");
}

void board_print(const char* text) { ask_debugger(WRITE_TEXT, (uintptr_t)text); }

static void stop_with_error(void) { ask_debugger(EXIT, RUN_TIME_ERROR); }

void board_start(void) {
  memcpy(data_start, data_image, (size_t)(data_end - data_start));
  memset(bss_start, 0, (size_t)(bss_end - bss_start));
  ask_debugger(EXIT, main() == 0 ? APPLICATION_EXIT : RUN_TIME_ERROR);
}

/* Reset, the non-maskable interrupt, and faults. */
static void (*const handlers[])(void)
    __attribute__((used, section(".handlers"))) = {board_start, stop_with_error, stop_with_error};

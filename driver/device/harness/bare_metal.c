/* The harness on an emulated Cortex-M or RISC-V board, whose files are the host's, through semihosting. */

#include "platform.h"

enum { SYS_OPEN = 1, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { MODE_READ = 1, MODE_WRITE = 5, STOPPED_BY_ERROR = 0x20023, STOPPED_AT_EXIT = 0x20026 };

#define UNUSED_STACK 0xA5C3961EU

/* From bare_metal.ld. */
extern char model_begin[], model_end[];
extern uint32_t stack_bottom[], stack_top[];

void start(void);
void reset(void);
void fault(void);

static uintptr_t samples, results;

#if defined(__riscv)

/* The emulator knows a request by these three uncompressed instructions, which must share a page. */
static __attribute__((noinline)) uintptr_t semihost(uintptr_t request, uintptr_t argument) {
  register uintptr_t result __asm__("a0") = request;
  register uintptr_t block __asm__("a1") = argument;
  __asm__ volatile(".balign 16\n.option push\n.option norvc\nslli x0, x0, 0x1f\nebreak\nsrai x0, x0, 7\n.option pop"
                   : "+r"(result)
                   : "r"(block)
                   : "memory");
  return result;
}

#define READ_STACK_POINTER "mv %0, sp"

__attribute__((naked, section(".vectors"))) void start(void) {
  __asm__ volatile(".option arch, +zicsr\nla sp, stack_top\nla t0, fault\ncsrw mtvec, t0\nj reset");
}

#else

static uintptr_t semihost(uintptr_t request, uintptr_t argument) {
  register uintptr_t result __asm__("r0") = request;
  register uintptr_t block __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
  return result;
}

#define READ_STACK_POINTER "mov %0, sp"

void start(void) {
#if defined(__ARM_ARCH_6M__)
  /* The board has a larger core, which is told to refuse unaligned accesses as a Cortex-M0 does. */
  *(volatile uint32_t*)0xE000ED14 |= 1U << 3;
#else
  /* Switches on the floating-point and vector units. */
  *(volatile uint32_t*)0xE000ED88 |= 15U << 20;
#endif
  __asm__ volatile("dsb\nisb" ::: "memory");
  reset();
}

/* Faults that are not enabled become the hard fault. */
static const struct {
  void* stack;
  void (*handlers[3])(void);
} vectors __attribute__((used, section(".vectors"))) = {stack_top, {start, fault, fault}};

#endif

static uintptr_t file_request(uintptr_t request, uintptr_t first, uintptr_t second, uintptr_t third) {
  const uintptr_t block[3] = {first, second, third};
  return semihost(request, (uintptr_t)block);
}

int platform_read(void* data, size_t size) { return file_request(SYS_READ, samples, (uintptr_t)data, size) == 0; }

void platform_write(const void* data, size_t size) { file_request(SYS_WRITE, results, (uintptr_t)data, size); }

void platform_measure(int (*run)(void*), void* arena, run_record* record) {
  volatile uint32_t *top, *deepest;
  __asm__ volatile(READ_STACK_POINTER : "=r"(top));
  for (deepest = stack_bottom; deepest < top; ++deepest) *deepest = UNUSED_STACK;
  record->status = run(arena);
  for (deepest = stack_bottom; deepest < top && *deepest == UNUSED_STACK;) ++deepest;
  if (deepest == stack_bottom) fault();
  record->stack_bytes = 4 * (top - deepest);
  record->flash_bytes = model_end - model_begin;
}

__attribute__((aligned(4))) void fault(void) {
  semihost(SYS_WRITE0, (uintptr_t)"a processor fault, such as a bad address or instruction, or a stack overflow\n");
  semihost(SYS_EXIT, STOPPED_BY_ERROR);
}

/* The emulator loads initialized data in place and zeroes the rest. */
void reset(void) {
  samples = file_request(SYS_OPEN, (uintptr_t)"samples.bin", MODE_READ, 11);
  results = file_request(SYS_OPEN, (uintptr_t)"results.bin", MODE_WRITE, 11);
  run_samples();
  semihost(SYS_EXIT, STOPPED_AT_EXIT);
}

/* board.ld gives the regions BOOT and MAIN. All code and constants that are not the harness's count as the model's. */
INCLUDE board.ld
ENTRY(start)

SECTIONS {
  .vectors : { KEEP(*(.vectors)) } > BOOT
  .harness : { harness.o(.text* .rodata* .srodata*) platform.o(.text* .rodata* .srodata*) } > MAIN
  .model : ALIGN(16) {
    model_begin = .;
    *(.text* .rodata* .srodata* .data* .sdata*)
    model_end = .;
  } > MAIN
  .bss (NOLOAD) : {
    *(.bss* .sbss* COMMON)
    . = ALIGN(16);
    stack_bottom = .;
    . += 64K;
    stack_top = .;
  } > MAIN
  /DISCARD/ : { *(.ARM.exidx* .eh_frame*) }
}

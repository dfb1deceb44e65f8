/* The board's 4 MB at address 0 is RAM, which QEMU loads and zeroes, so nothing need be copied. */
ENTRY(reset)
SECTIONS {
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .data : { *(.data*) }
    .bss : { *(.bss*) *(COMMON) }
    end = ALIGN(8);
    stack_top = 0x400000;
}

/* Starts the driver on QEMU's MPS2 AN386, a Cortex-M4, with files reached by semihosting.
 *
 * Under `-icount shift=0` an instruction takes 1 ns, so a tick of the 25 MHz timer is 40 of them.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define FPU_ACCESS REGISTER(0xE000ED88)
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004) /* counts down */
#define TIMER_RELOAD REGISTER(0x40000008)
#define INSTRUCTIONS_A_TICK 40

extern char stack_top[];
void initialise_monitor_handles(void);
int main(void);

static uint32_t from;
static uint64_t instructions;

void count_from_here(void) { from = TIMER_VALUE; }
void count_to_here(void) { instructions += (uint64_t)(from - TIMER_VALUE) * INSTRUCTIONS_A_TICK; }

void reset(void) {
    FPU_ACCESS |= 0xF << 20;
    TIMER_RELOAD = UINT32_MAX;
    TIMER_CONTROL = 1;
    initialise_monitor_handles();
    if (!freopen("input", "rb", stdin) || !freopen("output", "wb", stdout)) _Exit(1);
    main();
    fwrite(&instructions, sizeof instructions, 1, stdout);
    _Exit(fclose(stdout));
}

static void fault(void) { _Exit(3); }

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};

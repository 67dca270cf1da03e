/* The least start-up for QEMU's mps2-an386, with SysTick as the counter of cycles. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

void _start(void);

static void reset(void)
{
  REGISTER(0xE000ED88u) |= 0xFu << 20; /* Turns the FPU on. */
  REGISTER(0xE000E014u) = 0xFFFFFFu;
  REGISTER(0xE000E010u) = 5u;
  _start();
}

uint32_t monitor_cycles(void) { return 0xFFFFFFu - REGISTER(0xE000E018u); }

__attribute__((section(".vectors"), used)) static const struct { uint32_t stack; void (*reset)(void); } vectors = {
  0x20010000u, reset
};

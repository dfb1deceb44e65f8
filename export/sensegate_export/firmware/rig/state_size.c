#include <stdio.h>

#include "sensegate_model.h"

int main(void) { return printf("%lu\n", (unsigned long)sizeof(sensegate_model)) < 0; }

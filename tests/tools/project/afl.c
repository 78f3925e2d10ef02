#include "bug.h"
#include <stdio.h>

int main(void) { return getchar() > 'z' && use_block(1); }

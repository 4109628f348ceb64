#include <stdio.h>
#include "primes.h"

static int divisions;
int divides(int divisor, int n) { return divisions++, n % divisor == 0; }

int main(void) {
    is_prime(101);
    printf("divisions: %d\n", divisions);
}

#include "primes.h"

int is_prime(int n) {
    for (int d = 2; d < n; d++)
        if (divides(d, n)) return 0;
    return n > 1;
}

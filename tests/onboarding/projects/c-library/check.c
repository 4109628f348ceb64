#include "primes.h"

int divides(int divisor, int n) { return n % divisor == 0; }

int main(void) {
    int count = 0;
    for (int n = 0; n < 1000; n++) count += is_prime(n);
    return count != 168;
}

int divides(int divisor, int n); /* supplied by the caller, who may count the calls */
int is_prime(int n);

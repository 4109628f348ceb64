all: build/bench build/check

bench: build/bench
	build/bench

check: build/check
	build/check

build/primes.o: src/primes.c src/primes.h
	mkdir -p build
	$(CC) -c $< -o $@

build/libprimes.a: build/primes.o
	$(AR) rcs $@ $^

build/%: %.c build/libprimes.a
	$(CC) -Isrc $^ -o $@

.PHONY: all bench check

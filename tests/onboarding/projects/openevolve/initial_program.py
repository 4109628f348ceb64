# EVOLVE-BLOCK-START
def square_root(x):
    guess = x
    for _ in range(2):
        guess = (guess + x / guess) / 2
    return guess


# EVOLVE-BLOCK-END


def roots():
    return [square_root(x) for x in range(1, 50)]

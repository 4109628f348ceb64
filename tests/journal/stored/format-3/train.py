import os
import random

random.seed(int(os.environ["AUTORESEARCH_SEED"]))
GAIN0 = 0
GAIN1 = 0
GAIN2 = 0
print("score:", round(GAIN0 - GAIN1 + GAIN2 + random.gauss(0, 0.1), 3))

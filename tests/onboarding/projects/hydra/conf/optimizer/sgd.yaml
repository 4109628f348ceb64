lr: 0.001 # tune: 0.001..0.3 log

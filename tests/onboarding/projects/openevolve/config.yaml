max_iterations: 100
prompt:
  system_message: |
    Make the square roots more exact.
evaluator:
  timeout: 60

defaults:
  - optimizer: sgd
  - _self_

seed: ${oc.decode:${oc.env:AUTORESEARCH_SEED,0}}
steps: 30

# What ./dev check-deploy validates with. Nothing else needs these.
name: tensoryard-deploy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - actionlint=1.7
  - buf=1
  - docker-compose=5
  - kubernetes-helm=4

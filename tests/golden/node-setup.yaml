nodes: 2
setup: [export DATA=/tmp/data]
node_setup:
  - mkdir -p "$DATA"
  - cd "$DATA" && tar xf "$OLDPWD/data.tar"
command: python train.py

container:
  image: app.sif
  workdir: /opt/$APP
command: python train.py

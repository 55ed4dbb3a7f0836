# A small synthetic graph, made in memory. `gengine run --help` lists every key.
dataset: demo
cache:
  host: { size: 20%, policy: degree }
train: { epochs: 10 }

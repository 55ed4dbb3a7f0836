include spec/support/cuda/rig.mk

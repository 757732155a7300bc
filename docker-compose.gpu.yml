# Needs the NVIDIA Container Toolkit. Without it a GPU reservation is fatal, hence the second file:
# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  swarmscope:
    environment:
      # A container that has lost its GPUs gets them back only by a restart.
      SWARMSCOPE_GPU_EXIT_AFTER: 10m
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, utility]

# docker compose up, then open http://localhost:3000
#
#   SWARMSCOPE_COMMAND=demo                   a built-in training run
#   SWARMSCOPE_MANTA_ADDRESS=localhost:50051  a manager, here or elsewhere (with MANTA_TOKEN)
#   -f docker-compose.yml -f docker-compose.gpu.yml    NVIDIA GPUs
#
# The services share the host's network, so that they reach a manager that listens on loopback.
# Each of them listens on loopback only.
name: swarmscope

services:
  swarmscope:
    build: .
    image: swarmscope:local
    command: ["${SWARMSCOPE_COMMAND:-serve}"]
    restart: unless-stopped
    network_mode: host
    pid: host
    uts: host
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - /:/host:ro,rslave
    environment:
      SWARMSCOPE_WEB_LISTEN_ADDRESS: 127.0.0.1:21900
      SWARMSCOPE_WEB_PAGE: ${SWARMSCOPE_WEB_PAGE:-local}
      SWARMSCOPE_PATH_ROOTFS: /host
      SWARMSCOPE_PATH_PROCFS: /host/proc
      SWARMSCOPE_PATH_SYSFS: /host/sys
      SWARMSCOPE_PATH_UDEV_DATA: /host/run/udev/data
      # These come from the shell or from .env. The host's files are below /host.
      MANTA_TOKEN:
      FLOWER_TOKEN:
      SWARMSCOPE_DASK_ADDRESS:
      SWARMSCOPE_FLOWER_ADDRESS:
      SWARMSCOPE_FLOWER_LOG:
      SWARMSCOPE_GPU_EXPECTED:
      SWARMSCOPE_MANTA_ADDRESS:
      SWARMSCOPE_MANTA_TAGS:
      SWARMSCOPE_NODE_PARTICIPANTS:
      SWARMSCOPE_RANKS_DIR:
      SWARMSCOPE_RAY_TEMP_DIR:
      SWARMSCOPE_ROUNDS_FILE:
      SWARMSCOPE_RUNS_DIR:
      SWARMSCOPE_SD_ALLOW:
      SWARMSCOPE_SD_NODES_FROM:
      SWARMSCOPE_SD_TARGETS:
      SWARMSCOPE_TENSORBOARD_LOGDIR:
    healthcheck:
      test: [CMD, swarmscope, health]
      interval: 5s
      timeout: 6s

  prometheus:
    image: prom/prometheus:v3.13.3
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --web.listen-address=127.0.0.1:9090
    restart: unless-stopped
    network_mode: host
    volumes:
      # The folder, not its files: a mounted file stays the old one when it is replaced.
      - ./prometheus:/etc/prometheus:ro
      - prometheus-data:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 2m

  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    network_mode: host
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/run.json
    volumes:
      - ./grafana/grafana.ini:/etc/grafana/grafana.ini:ro
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-data:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 2m

volumes:
  prometheus-data:
  grafana-data:

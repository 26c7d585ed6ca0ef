# docs/cluster.md explains the settings, which go in docker/.env.
name: archscout

x-password: &password ${ARCHSCOUT_PASSWORD:?put a password of letters and digits in docker/.env}

x-service: &service
  restart: unless-stopped
  init: true

x-checked: &checked
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

x-keys: &keys
  AWS_ACCESS_KEY_ID: archscout
  AWS_SECRET_ACCESS_KEY: *password

x-cluster: &cluster
  <<: *keys
  DATABASE_URL: postgresql://archscout:${ARCHSCOUT_PASSWORD}@postgres/archscout
  BROKER_URL: redis://:${ARCHSCOUT_PASSWORD}@broker
  STORAGE_URL: s3://archscout
  AWS_ENDPOINT_URL: http://storage:8333

services:
  server:
    <<: *service
    image: archscout:cpu
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
    environment:
      <<: *cluster
      ARCHSCOUT_URL: ${ARCHSCOUT_URL:-}
      ARCHSCOUT_TRAINERS: ${ARCHSCOUT_TRAINERS:-}
    ports: ["${ARCHSCOUT_WEB_ADDRESS:-127.0.0.1}:8000:8000"]
    # The lock that holds trainers still while a model is timed is in /tmp.
    volumes: ["server:/data", "tmp:/tmp"]
    stop_grace_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
      broker: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *service
    profiles: [gpu]
    image: archscout:cuda
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    command: [worker]
    environment: *cluster
    volumes: ["worker:/data", "tmp:/tmp"]
    stop_grace_period: 30s
    depends_on:
      server: {condition: service_healthy}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
    healthcheck:
      <<: *checked
      interval: 60s
      test: [CMD, archscout, manage, shell, -c, "import socket; assert Worker.alive().filter(name__contains=socket.gethostname())"]

  postgres:
    <<: *service
    image: postgres:18
    command: [postgres, -c, max_connections=300]
    environment: {POSTGRES_USER: archscout, POSTGRES_PASSWORD: *password}
    ports: ["${ARCHSCOUT_CLUSTER_ADDRESS:-127.0.0.1}:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, archscout]

  broker:
    <<: *service
    image: valkey/valkey:9
    command: [valkey-server, /broker.conf, --save, ""]
    configs: [{source: broker, target: /broker.conf}]
    environment: {REDISCLI_AUTH: *password}
    ports: ["${ARCHSCOUT_CLUSTER_ADDRESS:-127.0.0.1}:6379:6379"]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]

  storage:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port asks for the keys, so the others stay on the container's loopback.
    command: [server, -dir=/data, -ip=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -master.peers=none, -master.telemetry=false,
              -master.volumeSizeLimitMB=1000, -volume.max=0]
    environment: *keys
    ports: ["${ARCHSCOUT_CLUSTER_ADDRESS:-127.0.0.1}:8333:8333"]
    volumes: ["storage:/data"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  bucket:
    image: chrislusf/seaweedfs:4.18
    network_mode: service:storage
    entrypoint: [sh, -c, "echo s3.bucket.list | weed shell | grep -qw archscout || echo s3.bucket.create -name archscout | weed shell"]
    depends_on:
      storage: {condition: service_healthy}

# In a file, since every user of the machine can read a command line.
configs:
  broker: {content: "requirepass ${ARCHSCOUT_PASSWORD}"}

volumes: {server: {}, worker: {}, tmp: {}, postgres: {}, storage: {}}

# A team's server on one machine: `docker compose up -d --build`. See docs/deploying.md.
name: twoclicks

x-image: &image
  image: twoclicks
  pull_policy: never

x-twoclicks: &twoclicks
  <<: *image
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  env_file:
    - path: .env
      required: false
  environment:
    TWOCLICKS_SECRETS: /secrets
    TWOCLICKS_LOG_FORMAT: ${TWOCLICKS_LOG_FORMAT:-json}
    TWOCLICKS_URL: ${TWOCLICKS_URL:-http://localhost:8000}
  volumes:
    - data:/data
    - weights:/weights
    - backups:/backups
    - secrets:/secrets:ro
  logging: &rotated
    driver: local

x-worker: &worker
  <<: *twoclicks
  depends_on:
    server:
      condition: service_healthy
  healthcheck:
    test: [CMD, twoclicks, doctor, database, broker, workers]
    interval: 60s
    timeout: 30s
    start_period: 30s

services:
  server:
    <<: *twoclicks
    build: .
    command: [twoclicks, serve, --host, 0.0.0.0, --no-workers]
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 10s
      # A migration may take this long.
      start_period: 10m

  worker:
    <<: *worker
    command: [twoclicks, worker, --device, cpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [twoclicks, worker, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: twoclicks
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - database:/var/lib/postgresql
      - secrets:/secrets:ro
    depends_on: &after-secrets
      secrets:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, twoclicks]
      interval: 5s
      start_period: 2m
    logging: *rotated

  # It keeps nothing on disk, as the database has every job.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, /secrets/redis.conf]
    volumes:
      - secrets:/secrets:ro
    depends_on: *after-secrets
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH="$$(cat /secrets/redis_password)" redis-cli ping | grep PONG']
      interval: 5s
    logging: *rotated

  secrets:
    <<: *image
    command: [python, /source/docker/make_secrets.py, /secrets]
    network_mode: none
    volumes:
      - secrets:/secrets

volumes:
  backups:
  data:
  database:
  secrets:
  weights:

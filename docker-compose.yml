# `docker compose up` needs no set-up. `docker compose exec api wexp key` prints the API key.
name: wexp

x-wexp: &wexp
  build: .
  init: true
  restart: unless-stopped
  environment: &environment
    WEXP_DATABASE_URL: postgresql://wexp:${POSTGRES_PASSWORD:-wexp}@postgres:5432/wexp
    WEXP_BROKER_URL: redis://redis:6379/0
  # Any further settings, WEXP_API_KEY among them.
  env_file:
    - path: .env
      required: false
  volumes:
    - kernels:/cache
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: wexp
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-wexp}
      POSTGRES_DB: wexp
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first start briefly runs a server on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, wexp]
      interval: 2s
      retries: 30

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It carries only wake-ups, so there is nothing to save.
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 2s
      retries: 30

  migrate:
    <<: *wexp
    command: [wexp, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *wexp
    command: [wexp, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/health/ready")
      interval: 5s
      start_period: 30s

  worker:
    <<: *wexp
    command: [wexp, worker]
    # One core a container, since each would see all of them: `--scale worker=N` uses N cores.
    environment:
      <<: *environment
      WEXP_WORKERS: ${WEXP_WORKERS:-1}
      WEXP_THREADS: ${WEXP_THREADS:-1}
    deploy:
      replicas: 2

volumes:
  postgres:
  kernels:

# One server and one worker, on PostgreSQL and Redis. docs/deploy.md says how to write .env.
name: terrace

x-terrace: &terrace
  image: terrace:local
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]

services:
  server:
    <<: *terrace
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, --workers, "0"]
    environment:
      TERRACE_URL: ${PUBLIC_URL:-http://localhost:8080}
      TERRACE_DATABASE_URL: postgres://terrace:${POSTGRES_PASSWORD:?set it in .env}@postgres/terrace
      TERRACE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis
      TERRACE_SECRET_KEY_FILE: /run/secrets/secret-key
      TERRACE_WORKER_TOKEN: ${WORKER_TOKEN:?set it in .env}
    env_file:
      - { path: server.env, required: false }
    secrets: [secret-key]
    ports: ["127.0.0.1:8080:8080"]
    networks: [default, storage]
    volumes: ["server:/var/lib/terrace"]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz?exclude=bus,storage"]
      interval: 5s
      start_period: 10m
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  worker:
    <<: *terrace
    command: [worker, --drain-timeout, 600s]
    environment:
      TERRACE_URL: http://server:8080
      TERRACE_TOKEN: ${WORKER_TOKEN:?set it in .env}
    env_file:
      - { path: worker.env, required: false }
    volumes: ["worker:/var/lib/terrace"]
    security_opt:
      - no-new-privileges:true
      # bubblewrap makes a user namespace, mounts in it, and needs all of /proc to mount its own.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    # The drain, then two minutes for interrupted engines to save.
    stop_grace_period: 750s
    # This also stops the worker first, while its engines can still save.
    depends_on:
      server: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: terrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    networks: [storage]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, because the temporary server of a first start answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, terrace]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing in it is worth saving.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [storage]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

networks:
  # Runs share the worker's network, so the worker is not on this one.
  storage:
    internal: true

secrets:
  secret-key:
    environment: SECRET_KEY

volumes:
  server:
  worker:
  postgres:

# For a developer's machine: the password is no secret, and only the API's ports are published.
name: notes

x-notes: &notes
  build:
    context: ../..
    dockerfile: examples/production/Dockerfile
  environment:
    DATABASE_URL: postgres://notes:notes@postgres/notes
    REDIS_URL: redis://redis
    NATS_URL: nats://nats
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
    # The two go together: the default in a container is 9s, for Docker's 10s.
    LIFESPAN_STOP_TIMEOUT: 25s
  stop_grace_period: 30s

services:
  notes:
    <<: *notes
    ports:
      - 127.0.0.1:3000:3000
      - 127.0.0.1:3001:3001
    restart: on-failure
    # Compose also stops these after the service, whose last pass needs them.
    depends_on:
      migrate:
        condition: service_completed_successfully
      postgres:
        condition: service_healthy
      redis:
        condition: service_started
      nats:
        condition: service_started

  migrate:
    <<: *notes
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: notes
      POSTGRES_PASSWORD: notes
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image first runs a temporary server on its Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, notes]
      interval: 1s
      retries: 60

  redis:
    image: redis:7

  nats:
    image: nats:2
    command: [--jetstream, --store_dir, /data]
    volumes:
      - nats:/data

volumes:
  postgres:
  nats:

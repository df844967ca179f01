# Put three secrets in .env first; docs/deployment.md has the command.
x-neurogsp: &neurogsp
  build: .
  image: localhost/neurogsp
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["registry:/registry"]
  depends_on:
    redis: { condition: service_healthy }
    postgres: { condition: service_healthy }

x-settings: &settings
  NEUROGSP_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  NEUROGSP_DATABASE_URL: postgresql://neurogsp@postgres:5432/neurogsp
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}

services:
  api:
    <<: *neurogsp
    environment:
      <<: *settings
      NEUROGSP_API_KEY: ${NEUROGSP_API_KEY:?set it in .env}
    ports: ["${PUBLISH_AT:-127.0.0.1:8000}:8000"]
    networks: [default, backend]

  worker:
    <<: *neurogsp
    command: [worker]
    environment: *settings
    healthcheck: { disable: true } # The API's /health/ready counts live workers.
    networks: [backend]

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
    volumes: ["redis:/data"]
    networks: [backend]

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: neurogsp
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=neurogsp]
      interval: 5s
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [backend]

networks:
  backend:
    internal: true

volumes:
  registry:
  redis:
  postgres:

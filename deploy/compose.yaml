# A whole cluster on one machine. See docs/clusters.md.
name: chainmirror

x-chainmirror: &chainmirror
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  environment:
    CHAINMIRROR_CATALOG: postgres://chainmirror:${CATALOG_PASSWORD:?put the output of openssl rand -hex 32 in .env}@catalog:5432/chainmirror
    CHAINMIRROR_LAKE: /lake
    CHAINMIRROR_TEMPORAL: temporal:7233
    CHAINMIRROR_KEY: ${CHAINMIRROR_KEY:?put the output of openssl rand -hex 32 in .env}
  depends_on:
    catalog:
      condition: service_healthy
    temporal:
      condition: service_healthy

services:
  server:
    <<: *chainmirror
    ports:
      - 127.0.0.1:7437:7437
    volumes:
      - server:/data
      - lake:/lake

  worker:
    <<: *chainmirror
    command: [worker, --capacity, "4"]
    # A worker listens on no port. The server and Temporal notice one that is lost.
    healthcheck:
      disable: true
    volumes:
      - lake:/lake
    deploy:
      replicas: 2

  catalog:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: chainmirror
      POSTGRES_PASSWORD: ${CATALOG_PASSWORD:?put the output of openssl rand -hex 32 in .env}
    volumes:
      - catalog:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, chainmirror]
      interval: 2s
      retries: 30

  # Temporal's development server asks for no password, so its port is not published.
  temporal:
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --headless, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    restart: unless-stopped
    volumes:
      - temporal:/home/temporal
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 2s
      retries: 30

volumes:
  server:
  lake:
  catalog:
  temporal:

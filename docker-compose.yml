# PostgreSQL and two daemons on one host. docs/operations.md has the steps:
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose build
#   docker compose run --rm cli token create admin --role admin
#   docker compose up --detach --wait
name: placement

x-placement: &placement
  image: placement-engine:local
  pull_policy: never
  init: true # Reaps whatever a credential plugin leaves behind.
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    HOME: /tmp # Credential plugins keep caches there.
    PLACEMENT_DATABASE_URL: postgresql://placement@postgres:5432/placement
    # Apart from the URL, so that it needs no escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env or in the environment}
  volumes:
    # The database holds only a kubeconfig's path, so every container has the files at the same one.
    - ${KUBECONFIGS:-./kubeconfigs}:/etc/placement/kubeconfigs:ro
  depends_on:
    postgres: {condition: service_healthy}

x-daemon: &daemon
  <<: *placement
  command: [serve, --listen, "[::]:8080"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        from http.client import HTTPConnection;
        api = HTTPConnection("127.0.0.1", 8080, timeout=4);
        api.request("GET", "/readyz");
        raise SystemExit(api.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 30s

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: placement
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      # Over TCP, which the server that the image starts for its own set-up does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=placement]
      interval: 2s
      timeout: 5s
      retries: 30

  migrate:
    <<: *placement
    build: .
    pull_policy: build
    command: [db, upgrade]

  daemon-1:
    <<: *daemon
    ports: ["127.0.0.1:8080:8080"]

  daemon-2:
    <<: *daemon
    ports: ["127.0.0.1:8081:8080"]

  # docker compose run --rm cli get clusters
  cli:
    <<: *placement
    profiles: [cli]
    command: [--help]

volumes:
  database:

# A coordinator and three hospitals on generated data. `docker compose up` ends with server/results/demo/report.html.
# The `public` volume stands in for e-mail: it holds the certificate, the roster's lines and the study, and no secret.
name: fedrobust

x-confined: &confined
  init: true
  user: "1000:1000"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  entrypoint: [sh, -ec]

x-server: &server
  <<: *confined
  build: { context: ., dockerfile: server/Dockerfile }

x-client: &client
  <<: *confined
  build: { context: ., dockerfile: clients/Dockerfile }

x-health: &health
  interval: 5s
  timeout: 15s
  retries: 5
  start_period: 120s

x-hospital-setup: &hospital-setup
  <<: *client
  network_mode: none
  command:
    - |
      fedrobust site init site --name "$$SITE" > "public/$$SITE.line"
      python example_data.py "$$SITE" site/data.csv

x-hospital: &hospital
  <<: *client
  command:
    - |
      cp public/coordinator.pem site/
      fedrobust site approve site public/study.toml site/data.csv --yes
      exec fedrobust site run site --server "$$COORDINATOR"
  environment:
    COORDINATOR: coordinator:9092
    no_proxy: coordinator
  healthcheck:
    <<: *health
    test: [CMD, fedrobust, site, status, site]
  depends_on:
    coordinator: { condition: service_healthy }

services:
  north-setup:
    <<: *hospital-setup
    environment: { SITE: north }
    volumes: ["north:/home/fedrobust/site", "public:/home/fedrobust/public"]
  south-setup:
    <<: *hospital-setup
    environment: { SITE: south }
    volumes: ["south:/home/fedrobust/site", "public:/home/fedrobust/public"]
  west-setup:
    <<: *hospital-setup
    environment: { SITE: west }
    volumes: ["west:/home/fedrobust/site", "public:/home/fedrobust/public"]

  coordinator:
    <<: *server
    command:
      - |
        fedrobust server init server
        cp server/coordinator.pem public/
        cat study.toml public/*.line > public/study.toml
        exec fedrobust server up server --listen "$$LISTEN"
    environment:
      LISTEN: 0.0.0.0:9092
    volumes: ["coordinator:/home/fedrobust/server", "public:/home/fedrobust/public"]
    networks: [north, south, west]
    healthcheck:
      <<: *health
      test: [CMD, fedrobust, server, status, server]
    depends_on:
      north-setup: { condition: service_completed_successfully }
      south-setup: { condition: service_completed_successfully }
      west-setup: { condition: service_completed_successfully }

  north:
    <<: *hospital
    volumes: ["north:/home/fedrobust/site", "public:/home/fedrobust/public:ro"]
    networks: [north]
  south:
    <<: *hospital
    volumes: ["south:/home/fedrobust/site", "public:/home/fedrobust/public:ro"]
    networks: [south]
  west:
    <<: *hospital
    volumes: ["west:/home/fedrobust/site", "public:/home/fedrobust/public:ro"]
    networks: [west]

  analysis:
    <<: *server
    command:
      - fedrobust run public/study.toml --server-dir server --out results/demo
    network_mode: service:coordinator  # the Control API listens on the coordinator's loopback alone
    volumes:
      - coordinator:/home/fedrobust/server:ro
      - public:/home/fedrobust/public:ro
      - ./server/results:/home/fedrobust/results
    depends_on:
      north: { condition: service_healthy }
      south: { condition: service_healthy }
      west: { condition: service_healthy }

volumes:
  coordinator:
  north:
  south:
  west:
  public:

networks:
  north: { internal: true }
  south: { internal: true }
  west: { internal: true }

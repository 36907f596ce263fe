# docs/deployment.md describes the first start and the variables.
name: lowdisc

x-lowdisc: &lowdisc
  build: { context: ., target: cpu }
  environment:
    LOWDISC_REDIS_URL: redis://:${LOWDISC_REDIS_PASSWORD:?put a password of letters and digits in .env}@redis:6379
    LOWDISC_MAX_STORE: ${LOWDISC_MAX_STORE:-}
    LOWDISC_MAX_QUEUED: ${LOWDISC_MAX_QUEUED:-}
    LOWDISC_MAX_SECONDS: ${LOWDISC_MAX_SECONDS:-}
  depends_on:
    redis: { condition: service_healthy }
  networks: [private]
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local

services:
  redis:
    image: redis:8
    command:
      - redis-server
      - --requirepass
      - ${LOWDISC_REDIS_PASSWORD:?put a password of letters and digits in .env}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - ${LOWDISC_REDIS_MEMORY:-8gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${LOWDISC_REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 10m
    volumes: [store:/data]
    networks: [private]
    restart: unless-stopped
    logging: *logging

  api:
    <<: *lowdisc
    command: [serve, --host, 0.0.0.0, --workers, "0"]
    ports: ["${LOWDISC_PUBLISH:-127.0.0.1:8000}:8000"]
    networks: [private, public]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        # The certificate is for the name that users reach, and this sends no key.
        - |
          import httpx, os
          scheme = "https" if os.getenv("LOWDISC_TLS_CERT") else "http"
          httpx.get(f"{scheme}://127.0.0.1:8000/v1/health", verify=False, trust_env=False).raise_for_status()
      interval: 10s
      start_period: 2m

  worker:
    <<: *lowdisc
    command: [worker, --device, cpu]
    mem_limit: ${LOWDISC_WORKER_MEMORY:-8g}

  quick-worker:
    <<: *lowdisc
    command: [worker, --device, cpu, --quick]
    mem_limit: 2g

  gpu-worker:
    <<: *lowdisc
    profiles: [gpu]
    build: { context: ., target: gpu }
    command: [worker, --device, auto]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

networks:
  private:
    internal: true
  public:

volumes:
  store:

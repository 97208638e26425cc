# Where the end-to-end tests run the applications. The packages are those of runtimes.ts.
ARG NODE_IMAGE=node:24-bookworm-slim
FROM ${NODE_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends \
  python3-celery python3-rq python3-redis ruby-sidekiq php-cli php-predis libredis-perl

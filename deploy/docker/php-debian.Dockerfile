# The lines that add the extension to an official PHP image. From the repository's root:
#   docker build -f deploy/docker/php-debian.Dockerfile -t php-profiler .
FROM php:8.4-fpm AS profiler
RUN apt-get update && apt-get install --yes --no-install-recommends \
      libsodium-dev libuv1-dev libxxhash-dev libzstd-dev
COPY agent /source/agent
COPY proto /source/proto
WORKDIR /source/agent
RUN phpize && ./configure --enable-profiler && make -j"$(nproc)" && make install

FROM php:8.4-fpm
RUN apt-get update && apt-get install --yes --no-install-recommends \
      libsodium23 libuv1 libxxhash0 libzstd1 \
 && rm -rf /var/lib/apt/lists/*
COPY --from=profiler /usr/local/lib/php/extensions /usr/local/lib/php/extensions
COPY deploy/profiler.ini /usr/local/etc/php/conf.d/profiler.ini

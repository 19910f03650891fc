# The lines that add the extension to an official Alpine PHP image. From the repository's root:
#   docker build -f deploy/docker/php-alpine.Dockerfile -t php-profiler .
FROM php:8.4-fpm-alpine AS profiler
RUN apk add --no-cache $PHPIZE_DEPS libsodium-dev libuv-dev linux-headers xxhash-dev zstd-dev
COPY agent /source/agent
COPY proto /source/proto
WORKDIR /source/agent
RUN phpize && ./configure --enable-profiler && make -j"$(nproc)" && make install

FROM php:8.4-fpm-alpine
RUN apk add --no-cache libsodium libuv libxxhash zstd-libs
COPY --from=profiler /usr/local/lib/php/extensions /usr/local/lib/php/extensions
COPY deploy/profiler.ini /usr/local/etc/php/conf.d/profiler.ini

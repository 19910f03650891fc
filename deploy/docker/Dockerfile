# The collector, which is also the relay. From the repository's root:
#   docker build -f deploy/docker/Dockerfile -t fleetprof .
FROM debian:bookworm-slim AS build
COPY . /source
WORKDIR /source
RUN tools/setup && meson setup build -Dagent=disabled && meson compile -C build

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates libcjson1 libcurl4 libinih1 \
      libmicrohttpd12 libprotobuf-c1 libsodium23 libsqlite3-0 libuv1 libxxhash0 libzstd1 zlib1g \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 7410 --user-group --home-dir /var/lib/fleetprof fleetprof \
 && install -d -o fleetprof -g fleetprof /var/lib/fleetprof /run/fleetprof
COPY --from=build /source/build/server/fleetprof /usr/bin/fleetprof
ENV FLEETPROF_HTTP=0.0.0.0:7410 \
    FLEETPROF_STATE=/var/lib/fleetprof \
    FLEETPROF_SOCKET=/run/fleetprof/agent.sock
USER 7410:7410
VOLUME /var/lib/fleetprof
EXPOSE 7410
ENTRYPOINT ["fleetprof"]
CMD ["serve"]

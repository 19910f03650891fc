# A collector beside php-fpm, joined by a socket in a shared volume. Put your own application in
# place of "php". "docker compose logs fleetprof" shows the link that signs you in.
name: fleetprof
services:
  fleetprof:
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    ports:
      - 127.0.0.1:7410:7410
    volumes:
      - data:/var/lib/fleetprof
      - socket:/run/fleetprof
    read_only: true
    tmpfs: /tmp
    cap_drop: [ALL]
    restart: unless-stopped

  php:
    build:
      context: ../..
      dockerfile: deploy/docker/php-debian.Dockerfile
    volumes:
      - socket:/run/fleetprof
    # The collector starts first, so that the new volume takes its owner, and stops last.
    depends_on: [fleetprof]

volumes:
  data:
  socket:

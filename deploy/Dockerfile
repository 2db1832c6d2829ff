# From the root of a clone: docker build --file deploy/Dockerfile --tag terrace .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin terrace && cp target/release/terrace /terrace

FROM debian:bookworm-slim
# Runs see this /usr, and fetch their modules with its git and ssh.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git libssl3 openssh-client procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 terrace \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/terrace terrace \
    && install --directory --owner terrace --group terrace --mode 700 /var/lib/terrace
COPY --from=build /terrace /usr/local/bin/terrace
COPY --chmod=755 deploy/entrypoint /usr/local/bin/entrypoint
USER 10001:10001
ENV TERRACE_DATA_DIR=/var/lib/terrace TERRACE_WORK_DIR=/var/lib/terrace TERRACE_LISTEN=0.0.0.0:8080
EXPOSE 8080
# tini reaps the supervisors of a worker that died, and signals only its own child.
ENTRYPOINT ["tini", "--", "entrypoint", "terrace"]
CMD ["serve"]

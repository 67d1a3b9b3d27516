# Installs the Debian package of a release. Give the directory that holds it as the context:
#
#     docker build -f Containerfile -t perftest-go:0.2.0 dist/release
#
# The image's rdma-core must know the host's adapters. BASE may be any Debian or Ubuntu, such as a vendor's.
ARG BASE=docker.io/library/debian:trixie-slim
FROM ${BASE}

RUN --mount=type=bind,target=/release \
    apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        /release/perftest-go_*_"$(dpkg --print-architecture)".deb && \
    apt-get clean && rm -rf /var/lib/apt/lists/*

# It stays root, since IPC_LOCK would not reach another user's process. It needs no other capability.
CMD ["ib_doctor"]

# docker build -t tensoryard .                       for the CPU
# docker build -t tensoryard:cuda --target cuda .    for NVIDIA GPUs

# Any image with apt and glibc 2.34 or later. CUDA_BASE also needs CUDA 13's cuBLAS, cuSOLVER and NVRTC,
# and should have cuFFT.
ARG BASE=debian:bookworm-slim
ARG CUDA_BASE=nvidia/cuda:13.0.0-runtime-ubuntu24.04

FROM ${BASE} AS source
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
WORKDIR /source
COPY . .

FROM source AS build-cpu
RUN --mount=type=cache,target=/root/.cache TENSORYARD_CUDA=off ./dev install /image && rm -rf build /image/include

FROM source AS build-cuda
RUN --mount=type=cache,target=/root/.cache TENSORYARD_CUDA=on ./dev install /image && rm -rf build /image/include

# The two targets end alike, since a stage has only one parent.

FROM ${CUDA_BASE} AS cuda
COPY --from=build-cuda /image /usr/local
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ARG VERSION
LABEL org.opencontainers.image.title=tensoryard \
      org.opencontainers.image.description="A gRPC tensor compute server, for NVIDIA GPUs" \
      org.opencontainers.image.licenses=Apache-2.0 \
      org.opencontainers.image.version=${VERSION}
RUN useradd --uid 7433 --home-dir /data tensoryard && install -d -o tensoryard -g tensoryard /data
USER 7433:7433
VOLUME /data
EXPOSE 7433
HEALTHCHECK --interval=10s CMD ["tensoryard", "--server=unix:/dev/shm/tensoryard.sock", "health"]
ENTRYPOINT ["tensoryard-server", "--listen=0.0.0.0:7433", "--listen=unix:/dev/shm/tensoryard.sock", "--data-dir=/data"]

FROM ${BASE} AS cpu
COPY --from=build-cpu /image /usr/local
ARG VERSION
LABEL org.opencontainers.image.title=tensoryard \
      org.opencontainers.image.description="A gRPC tensor compute server" \
      org.opencontainers.image.licenses=Apache-2.0 \
      org.opencontainers.image.version=${VERSION}
RUN useradd --uid 7433 --home-dir /data tensoryard && install -d -o tensoryard -g tensoryard /data
USER 7433:7433
VOLUME /data
EXPOSE 7433
HEALTHCHECK --interval=10s CMD ["tensoryard", "--server=unix:/dev/shm/tensoryard.sock", "health"]
ENTRYPOINT ["tensoryard-server", "--listen=0.0.0.0:7433", "--listen=unix:/dev/shm/tensoryard.sock", "--data-dir=/data"]

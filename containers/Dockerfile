# The FPGA emulator, with hls4ml to make projects for it. From the project's root:
#
#   docker build --file containers/Dockerfile --tag sonic-emulator .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path sonic-server --root /installed

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates g++ python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY examples/hls4ml /opt/hls4ml
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --requirement /opt/hls4ml/requirements.txt
COPY --from=build /installed/bin/sonic-server /usr/local/bin/
ENV PATH=/opt/venv/bin:$PATH

USER nobody
EXPOSE 8001
# A published port reaches the container from outside, and not through its loopback.
ENTRYPOINT ["sonic-server", "--host", "0.0.0.0", "--port", "8001"]

# The context is the repository's root, since the example uses the library by path:
#   docker build -f examples/production/Dockerfile -t notes:0.1.0 .
FROM rust:1.95-slim-bookworm AS build
COPY . /src
WORKDIR /src/examples/production
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/examples/production/target \
    cargo build --release --target-dir target && cp target/release/notes /notes

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /notes /usr/local/bin/notes
ENV LISTEN_ADDRESS=0.0.0.0:3000 PROBE_ADDRESS=0.0.0.0:3001 OTEL_SERVICE_NAME=notes
EXPOSE 3000 3001
USER 65532:65532
# The exec form: a shell as PID 1 would not pass SIGTERM on.
ENTRYPOINT ["notes"]
CMD ["serve"]

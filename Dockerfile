FROM rust:1.95.0-slim-trixie AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

# glibc, because a static binary cannot load NVML.
FROM debian:13.2-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/swarmscope /usr/local/bin/
USER 65534:65534
ENV SWARMSCOPE_WEB_LISTEN_ADDRESS=:21900
# With a published port, the page and the API need a login, or SWARMSCOPE_WEB_PAGE=everyone.
ENV SWARMSCOPE_WEB_PAGE=local
EXPOSE 21900
HEALTHCHECK --interval=10s --timeout=6s CMD ["swarmscope", "health"]
ENTRYPOINT ["swarmscope"]
CMD ["serve"]

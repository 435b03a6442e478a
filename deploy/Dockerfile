# From the root of the checkout: docker build -f deploy/Dockerfile -t chainmirror .
FROM node:22-bookworm-slim AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY web web
RUN node scripts/build.js
# What stays is DuckDB, SQLite and Temporal's libraries, at the versions of the lock file.
RUN npm pkg delete devDependencies peerDependenciesMeta && npm prune --ignore-scripts --no-audit --no-fund

FROM node:22-bookworm-slim
# Temporal's client trusts the system's authorities, and not Node's.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists/*
WORKDIR /opt/chainmirror
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
COPY package.json LICENSE ./
COPY schema schema
COPY examples examples
# A new volume takes its owner from the folder that it covers.
RUN ln -s /opt/chainmirror/dist/cli/main.js /usr/local/bin/chainmirror && install -d -o 1000 -g 1000 -m 700 /data /lake
USER 1000:1000
ENV CHAINMIRROR_HOME=/data/home
WORKDIR /data
VOLUME /data
EXPOSE 7437
HEALTHCHECK --interval=10s --start-period=30s CMD ["node", "-e", "fetch('http://127.0.0.1:7437/healthz').then(({ ok }) => process.exit(ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["chainmirror"]
CMD ["server", "start", "--foreground", "--host", "0.0.0.0", "--port", "7437"]
